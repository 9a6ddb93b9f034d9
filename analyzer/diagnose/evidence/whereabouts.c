#include "analyzer/diagnose/evidence/whereabouts.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/places.h"

struct whereabouts whereabouts_of(const struct summary *run, uint32_t stack, uint64_t key,
                                  struct texts *texts) {
    const struct stack_info *info = &run->stacks[stack];
    const struct layer *layer = layers_find(&run->layers, key);
    // The last scan says what mode a model was in only at the end.
    bool is_last = run->failures.is_pending && stack == run->failures.last.stack;
    const char *name = layer ? layer_path(run, layer, true, texts) : NULL;
    bool is_operation = layer && layer->is_operation;
    return (struct whereabouts){
        phase_of(run, info, is_last ? layers_root(&run->layers, key) : NULL),
        is_operation ? NULL : name, library_place_at(run->trace, info->library_line, texts),
        is_operation ? name : NULL};
}

// The layers of one stack's blocks, on one device.
struct layer_tally {
    uint64_t key;
    uint64_t layer;
    bool has_others;
    // A graph's operations share their line, and the one that keeps most blocks is named.
    uint64_t commonest;
    int64_t lead;
};

static uint64_t tally_key(uint32_t device, uint32_t stack) {
    return (uint64_t)device << 32 | stack;
}

static struct layer_tally *tally_layers(const struct summary *run) {
    struct layer_tally *tallies = NULL;
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        const struct snapshot *end = snapshot_at(run, device, MOMENT_END);
        for (ptrdiff_t i = 0; end && i < arrlen(end->blocks); i++) {
            const struct block *block = &end->blocks[i];
            if (is_segment(block))
                continue;
            uint64_t key = tally_key(device, run->sites[block->site].key.shown_stack);
            struct layer_tally *tally = ROW_OF(tallies, key);
            tally->has_others |= tally->layer && tally->layer != block->layer;
            tally->layer = block->layer;
            tally->commonest = tally->lead ? tally->commonest : block->layer;
            tally->lead += block->layer == tally->commonest ? 1 : -1;
        }
    }
    return tallies;
}

void whereabouts_add(const struct summary *run, struct finding *findings, struct texts *texts) {
    struct layer_tally *tallies = findings ? tally_layers(run) : NULL;
    FOR_EACH (finding, findings) {
        if (finding->where.library.file)
            continue;
        uint32_t stack = finding->shares->stack;
        struct layer_tally tally = *ROW_OF(tallies, tally_key(finding->device, stack));
        const struct layer *operation = layers_find(&run->layers, tally.commonest);
        uint64_t layer = operation && operation->is_operation && tally.lead > 1 ? tally.commonest
                         : tally.has_others                                     ? 0
                                                                                : tally.layer;
        finding->where = whereabouts_of(run, stack, layer, texts);
    }
    hmfree(tallies);
}
