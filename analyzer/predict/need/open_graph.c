#include "analyzer/predict/need/open_graph.h"

#include "analyzer/predict/need/anatomy.h"

#define LEAST_CALLS 3

// By site, a holder that keeps its blocks through a graph. It stands for those that came after the
// last scan too: the exception may have dropped the graph before there was another.
static uint32_t *graph_holders(const struct step_model *model, uint64_t since_tick) {
    const struct summary *run = model->run;
    uint32_t *holders = zeroed_array(arrlenu(run->sites), sizeof *holders);
    for (const struct block *block = model->blocks; block < model->blocks + model->recorded;
         block++)
        if (is_alive_at(block, model->moment) && block->born_tick >= since_tick && block->holder &&
            run->holders[block->holder - 1].hold & HOLD_GRAPH)
            holders[block->site] = block->holder;
    return holders;
}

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
    uint64_t since_tick = graph.has_trained ? first->start : 0;
    AUTO_FREE uint32_t *holders = graph_holders(model, since_tick);
    uint64_t alive = 0;
    uint64_t older = 0; // than the last two calls
    uint64_t largest = 0;
    for (const struct block *block = model->blocks; block < model->blocks + model->recorded;
         block++) {
        if (!is_alive_at(block, model->moment) || is_weight(block))
            continue;
        alive += block->bytes;
        uint32_t holder = block->holder ?: holders[block->site];
        if (!holder || !(run->holders[holder - 1].hold & HOLD_GRAPH) ||
            block->born_tick < since_tick)
            continue;
        graph.bytes += block->bytes;
        older += block->born_tick < last[-1].start ? block->bytes : 0;
        if (block->bytes > largest) {
            largest = block->bytes;
            graph.holder = holder;
            graph.site = block->site;
        }
    }
    return 2 * graph.bytes > alive && (LEAST_CALLS + 1) * older > graph.bytes
               ? graph
               : (struct open_graph){0};
}
