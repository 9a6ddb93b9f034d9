#include "analyzer/diagnose/tensors.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/report/accounting.h"
#include "analyzer/report/attribution.h"
#include "analyzer/report/places.h"

struct group_key {
    uint64_t bytes_each; // only where the shape is not known
    uint32_t shape;
    uint32_t own_stack_frame;
    uint32_t library_frame;
    uint16_t part;
    uint16_t is_older;
};

struct tally {
    struct group_key key;
    const struct block *oldest;
    uint64_t bytes;
    uint64_t count;
    uint32_t holder;
    uint64_t held_count; // by that holder
};

static const struct stack_info *stack_of(const struct summary *run, const struct block *block) {
    return &run->stacks[run->sites[block->site].key.shown_stack];
}

static struct group_key key_of(const struct summary *run, const struct block *block, int64_t step) {
    const struct stack_info *stack = stack_of(run, block);
    return (struct group_key){.bytes_each = block->shape ? 0 : block->requested_bytes,
                              .shape = block->shape,
                              .own_stack_frame = run->trace->stacks[stack->own].frame,
                              .library_frame = run->trace->stacks[stack->library_line].frame,
                              .part = (uint16_t)part_of_role(block->role),
                              .is_older = known_step_at(run, block->made_tick) < step};
}

static int largest_first(const void *left, const void *right) {
    const struct tally *a = left;
    const struct tally *b = right;
    return ORDER(b->bytes, a->bytes) ?: ORDER(a->oldest->made_tick, b->oldest->made_tick);
}

// `blocks` are in the order of their birth.
static struct tally *tally_groups(const struct summary *run, const struct block *blocks,
                                  int64_t step) {
    struct tally *by_key = NULL;
    FOR_EACH (block, blocks) {
        struct group_key key = key_of(run, block, step);
        struct tally *tally = ROW_OF(by_key, key);
        tally->oldest = tally->oldest ?: block;
        tally->bytes += block->bytes;
        tally->count++;
        tally->holder = tally->holder ?: block->holder;
        tally->held_count += block->holder && block->holder == tally->holder;
    }
    struct tally *tallies = NULL;
    for (ptrdiff_t i = 0; i < hmlen(by_key); i++)
        arrput(tallies, by_key[i]);
    hmfree(by_key);
    SORT(tallies, largest_first);
    return tallies;
}

// The tracer writes "float32[32,512]".
static struct shape shape_in(const char *text) {
    struct shape shape = {0};
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (text[size] != '[' || size >= sizeof shape.dtype)
        return shape;
    memcpy(shape.dtype, text, size);
    for (const char *at = text + size; (*at == '[' || *at == ',') && at[1] != ']';) {
        if (shape.dimensions == MAX_SHAPE_DIMENSIONS)
            return (struct shape){0};
        char *end = NULL;
        shape.sizes[shape.dimensions++] = strtoll(at + 1, &end, 10);
        at = end;
    }
    return shape;
}

static struct tensor_group describe(const struct summary *run, const struct tally *tally,
                                    struct texts *texts) {
    uint32_t stack = run->sites[tally->oldest->site].key.shown_stack;
    uint32_t library_line = run->stacks[stack].library_line;
    struct tensor_group group = {.bytes = (int64_t)tally->bytes,
                                 .count = (int64_t)tally->count,
                                 .shape = shape_in(run->trace->strings[tally->key.shape]),
                                 .part = run->has_tensors ? tally->key.part : PART_LIMIT,
                                 .since_step = known_step_at(run, tally->oldest->made_tick),
                                 .is_from_earlier_step = tally->key.is_older,
                                 .place = place_of(run, stack, texts)};
    if (library_line)
        group.library = library_place_at(run->trace, library_line, texts);
    // Tensors that were made since the last scan have no holder yet.
    if (2 * tally->held_count > tally->count)
        group.holder = holder_in_words(run, run->holders[tally->holder - 1], "", texts).text;
    return group;
}

void tensors_add(const struct summary *run, struct report *report) {
    const struct failure *failure = run->failures.is_pending ? &run->failures.last : NULL;
    const struct snapshot *snapshot = failure ? snapshot_at(run, failure->device, MOMENT_FAILURE)
                                              : snapshot_at(run, report->need.device, MOMENT_PEAK);
    if (!snapshot)
        return;
    if (failure)
        report->oom.shape = shape_in(run->trace->strings[failure->shape]);
    struct block *blocks = NULL;
    FOR_EACH (block, snapshot->blocks)
        if (is_allocated(block))
            arrput(blocks, *block);
    attribute_to_parameters(blocks);
    struct tally *tallies = tally_groups(run, blocks, known_step_at(run, snapshot->tick));
    FOR_EACH (tally, tallies) {
        if (tally - tallies < MAX_TENSOR_GROUPS)
            arrput(report->tensors, describe(run, tally, &report->texts));
        else
            report->unlisted_tensor_bytes += (int64_t)tally->bytes;
    }
    arrfree(tallies);
    arrfree(blocks);
}
