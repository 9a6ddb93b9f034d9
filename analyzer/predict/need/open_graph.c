#include "analyzer/predict/need/open_graph.h"

#define LEAST_CALLS 3

// What is known of a site's blocks that no scan met.
struct site_evidence {
    uint32_t holder; // of others of them; through a graph, if any is
    bool was_saved;  // an earlier step kept them from call to call, until its backward pass
};

static bool holds_graph(const struct summary *run, uint32_t holder) {
    return holder && run->holders[holder - 1].hold & HOLD_GRAPH;
}

static bool was_saved_for_backward(const struct step_model *model, const struct block *block) {
    const struct pass *last = step_model_pass_at(model, block->died_tick);
    return block->died_tick != NEVER && last && last->backward && last > model->passes &&
           !last[-1].backward && block->died_tick >= last->backward &&
           block->born_tick >= last[-1].start && block->born_tick < last->start;
}

// A scan may come too late: the exception drops the graph.
static struct site_evidence *evidence_by_site(const struct step_model *model, uint64_t since_tick) {
    struct site_evidence *sites = zeroed_array(arrlenu(model->run->sites), sizeof *sites);
    for (const struct block *block = model->blocks; block < model->blocks + model->recorded;
         block++) {
        struct site_evidence *site = &sites[block->site];
        site->was_saved |= was_saved_for_backward(model, block);
        if (is_alive_at(block, model->moment) && block->born_tick >= since_tick && block->holder &&
            (!site->holder || holds_graph(model->run, block->holder)))
            site->holder = block->holder;
    }
    return sites;
}

// With autograd off, a call leaves only its result.
static bool left_several_layers_alive(const struct step_model *model, const struct pass *call) {
    uint64_t layer = 0;
    for (const struct block *block = &model->blocks[call->first];
         block < &model->blocks[call[1].first]; block++) {
        if (block->role != ROLE_OTHER || block->phase != PHASE_FORWARD || !block->layer ||
            !is_alive_at(block, model->moment))
            continue;
        if (layer && layer != block->layer)
            return true;
        layer = block->layer;
    }
    return false;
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
    bool will_train = first == model->passes && !run->has_optimizer && root && run->optimizers;
    if (last - first + 1 < LEAST_CALLS || !(graph.has_trained || will_train) ||
        (root && root->is_evaluating))
        return (struct open_graph){0};
    uint64_t since_tick = graph.has_trained ? first->start : 0;
    AUTO_FREE struct site_evidence *sites = evidence_by_site(model, since_tick);
    bool is_first_graph = will_train && left_several_layers_alive(model, last + 1 - LEAST_CALLS);
    uint64_t alive = 0;
    uint64_t older = 0; // than the last two calls
    uint64_t largest = 0;
    for (const struct block *block = model->blocks; block < model->blocks + model->recorded;
         block++) {
        if (!is_alive_at(block, model->moment) || is_weight(block))
            continue;
        alive += block->bytes;
        uint32_t holder = block->holder ?: sites[block->site].holder;
        bool is_in_graph =
            holder ? holds_graph(run, holder) : is_first_graph || sites[block->site].was_saved;
        if (!is_in_graph || block->born_tick < since_tick)
            continue;
        graph.bytes += block->bytes;
        older += block->born_tick < last[-1].start ? block->bytes : 0;
        if (holder && block->bytes > largest) {
            largest = block->bytes;
            graph.holder = holder;
        }
    }
    return 2 * graph.bytes > alive && (LEAST_CALLS + 1) * older > graph.bytes
               ? graph
               : (struct open_graph){0};
}
