#include "analyzer/diagnose/evidence/whereabouts.h"

#include "analyzer/report/places.h"

// A model that is called in eval() mode is being evaluated, if the job also trains.
static const char *phase_of(const struct summary *run, const struct stack_info *info,
                            const struct layer *root) {
    if (info->in_autograd || info->in_recomputation)
        return "backward";
    if (info->in_optimizer)
        return "optimizer";
    if (info->in_loading || info->in_loader)
        return "loading";
    if (info->in_generation)
        return "generation";
    if (info->in_evaluation || (root && root->is_evaluating && run->has_optimizer))
        return "evaluation";
    return info->module_entry || info->in_loss ? "forward" : NULL;
}

struct whereabouts whereabouts_of(const struct summary *run, uint32_t stack, uint64_t key,
                                  struct texts *texts) {
    const struct stack_info *info = &run->stacks[stack];
    const struct layer *layer = layers_find(&run->layers, key);
    // The last scan says what mode a model was in only at the end.
    bool is_last = run->failures.is_pending && stack == run->failures.last.stack;
    return (struct whereabouts){
        phase_of(run, info, is_last ? layers_root(&run->layers, key) : NULL),
        layer ? layer_path(&run->layers, layer, true, run->trace, texts) : NULL,
        library_place_at(run->trace, info->library_line, texts)};
}

struct whereabouts whereabouts_of_finding(const struct summary *run, const struct finding *finding,
                                          struct texts *texts) {
    const struct snapshot *end = snapshot_at(run, finding->device, MOMENT_END);
    uint32_t stack = finding->shares->stack;
    uint64_t layer = 0;
    bool is_one = true;
    for (ptrdiff_t i = 0; end && i < arrlen(end->blocks); i++) {
        if (run->sites[end->blocks[i].site].key.shown_stack != stack)
            continue;
        is_one &= !layer || layer == end->blocks[i].layer;
        layer = end->blocks[i].layer;
    }
    return whereabouts_of(run, stack, is_one ? layer : 0, texts);
}
