#include "analyzer/diagnose/evidence/whereabouts.h"

#include "analyzer/report/places.h"

struct whereabouts whereabouts_of(const struct summary *run, uint32_t stack, uint64_t key,
                                  struct texts *texts) {
    const struct stack_info *info = &run->stacks[stack];
    const struct layer *layer = layers_find(&run->layers, key);
    // The last scan says what mode a model was in only at the end.
    bool is_last = run->failures.is_pending && stack == run->failures.last.stack;
    const char *name = layer ? layer_path(&run->layers, layer, true, run->trace, texts) : NULL;
    bool is_operation = layer && layer->is_operation;
    return (struct whereabouts){
        phase_of(run, info, is_last ? layers_root(&run->layers, key) : NULL),
        is_operation ? NULL : name, library_place_at(run->trace, info->library_line, texts),
        is_operation ? name : NULL};
}

struct whereabouts whereabouts_of_finding(const struct summary *run, const struct finding *finding,
                                          struct texts *texts) {
    const struct snapshot *end = snapshot_at(run, finding->device, MOMENT_END);
    uint32_t stack = finding->shares->stack;
    uint64_t layer = 0;
    bool is_one = true;
    // A graph's operations share their line, and the one that keeps most blocks is named.
    uint64_t commonest = 0;
    int64_t lead = 0;
    for (ptrdiff_t i = 0; end && i < arrlen(end->blocks); i++) {
        if (run->sites[end->blocks[i].site].key.shown_stack != stack || is_segment(&end->blocks[i]))
            continue;
        is_one &= !layer || layer == end->blocks[i].layer;
        layer = end->blocks[i].layer;
        commonest = lead ? commonest : layer;
        lead += layer == commonest ? 1 : -1;
    }
    const struct layer *operation = layers_find(&run->layers, commonest);
    if (operation && operation->is_operation && lead > 1)
        return whereabouts_of(run, stack, commonest, texts);
    return whereabouts_of(run, stack, is_one ? layer : 0, texts);
}
