#include "analyzer/predict/need/open_graph.h"

#include "analyzer/predict/need/anatomy.h"

#define LEAST_CALLS 3

struct open_graph open_graph_of(const struct step_model *model) {
    if (!model->has_died || !model->passes)
        return (struct open_graph){0};
    const struct summary *run = model->run;
    const struct pass *last = step_model_pass_at(model, model->moment);
    const struct pass *first = last;
    while (first > model->passes && !first[-1].backward)
        first--;
    const struct layer *root = layers_root(&run->layers, model->blocks[last->first].layer);
    struct open_graph graph = {.has_trained = step_model_has_trained(model, last)};
    bool will_train =
        first == model->passes && !run->has_optimizer && root && optimizer_facts_of(run).is_known;
    if (last - first + 1 < LEAST_CALLS || !(graph.has_trained || will_train) ||
        (root && root->is_evaluating))
        return (struct open_graph){0};
    uint64_t alive = 0;
    uint64_t older = 0; // than the last two calls
    uint64_t largest = 0;
    for (const struct block *block = model->blocks; block < model->blocks + model->recorded;
         block++) {
        if (!is_alive_at(block, model->moment) || is_weight(block))
            continue;
        alive += block->bytes;
        if (!block->holder || !(run->holders[block->holder - 1].hold & HOLD_GRAPH) ||
            (graph.has_trained && block->born_tick < first->start))
            continue;
        graph.bytes += block->bytes;
        older += block->born_tick < last[-1].start ? block->bytes : 0;
        if (block->bytes > largest) {
            largest = block->bytes;
            graph.holder = block->holder;
            graph.site = block->site;
        }
    }
    return 2 * graph.bytes > alive && (LEAST_CALLS + 1) * older > graph.bytes
               ? graph
               : (struct open_graph){0};
}
