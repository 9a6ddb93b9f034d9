#include "analyzer/diagnose/evidence/tensors.h"

#include "analyzer/base/symbol_names.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/engine/summary/segment_map.h"
#include "analyzer/report/accounting.h"
#include "analyzer/report/places.h"

#define LAYERS_NAMED 2
// A pool's idle memory is listed from this size, and this share of what the job has reserved.
#define LEAST_IDLE_BYTES (64 * MIB)
#define LEAST_IDLE_SHARE 0.2
#define OPERATOR_PREFIX "at::_ops::"

struct group_key {
    uint64_t bytes_each; // only where the shape is not known
    uint32_t shape;
    uint32_t own_stack_frame;
    uint32_t library_frame;
    uint32_t first_use;
    uint16_t part;
    uint16_t age;
    uint32_t is_copy;
};

struct tally {
    struct group_key key;
    const struct block *oldest;
    uint64_t bytes;
    uint64_t count;
    uint32_t holder;
    uint64_t held_count; // by that holder
    uint64_t layers[LAYERS_NAMED + 1];
};

static enum age age_of(const struct live_tensors *live, const struct block *block) {
    const struct summary *run = live->run;
    int64_t step = known_step_at(run, block->made_tick);
    bool is_in_pass = live->snapshot->pass_tick && block->made_tick >= live->snapshot->pass_tick;
    if (!is_in_pass && !block->call &&
        (step == 0 || (step < 0 && run->calls && block->made_tick < run->calls->first_tick)))
        return AGE_START;
    if (is_in_pass)
        return AGE_THIS_PASS;
    if (step < known_step_at(run, live->snapshot->tick))
        return AGE_EARLIER_STEP;
    return block->call ? AGE_EARLIER_PASS : AGE_THIS_PASS;
}

// What fills a weight, a gradient or an optimizer's state says nothing of it.
static struct group_key key_of(const struct live_tensors *live, const struct block *block) {
    const struct summary *run = live->run;
    const struct stack_info *stack = &run->stacks[run->sites[block->site].key.shown_stack];
    bool is_models = is_weight(block) || block->role == ROLE_OPTIMIZER_STATE;
    return (struct group_key){.bytes_each = block->shape ? 0 : block->requested_bytes,
                              .shape = block->shape,
                              .own_stack_frame = run->trace->stacks[stack->own].frame,
                              .library_frame = run->trace->stacks[stack->library_line].frame,
                              .first_use = is_models || block->role == ROLE_GRADIENT ||
                                                   !block->is_filled_at_once
                                               ? 0
                                               : block->first_use,
                              .part = (uint16_t)part_of_role(block->role),
                              .age = (uint16_t)age_of(live, block),
                              .is_copy = is_converted_weight(live, block)};
}

static int largest_first(const void *left, const void *right) {
    const struct tally *a = left;
    const struct tally *b = right;
    return ORDER(b->bytes, a->bytes) ?: ORDER(a->oldest->made_tick, b->oldest->made_tick);
}

static struct tally *tally_groups(const struct live_tensors *live) {
    struct tally *by_key = NULL;
    FOR_EACH (block, live->blocks) {
        struct group_key key = key_of(live, block);
        struct tally *tally = ROW_OF(by_key, key);
        tally->oldest = tally->oldest ?: block;
        tally->bytes += block->bytes;
        tally->count++;
        tally->holder = tally->holder ?: block->holder;
        tally->held_count += block->holder && block->holder == tally->holder;
        size_t at = 0;
        while (at < LAYERS_NAMED && tally->layers[at] && tally->layers[at] != block->layer)
            at++;
        tally->layers[at] = block->layer;
    }
    struct tally *tallies = NULL;
    for (ptrdiff_t i = 0; i < hmlen(by_key); i++)
        arrput(tallies, by_key[i]);
    hmfree(by_key);
    SORT(tallies, largest_first);
    return tallies;
}

static const char *layers_text(const struct summary *run, const struct tally *tally,
                               struct texts *texts) {
    const char *text = NULL;
    for (size_t i = 0; i < LAYERS_NAMED && tally->layers[i]; i++) {
        const char *path =
            layer_path(run, layers_find(&run->layers, tally->layers[i]), true, texts);
        text = text ? text_format(texts, "%s, %s", text, path) : path;
    }
    return tally->layers[LAYERS_NAMED] ? text_format(texts, "%s and others", text) : text;
}

static struct tensor_group describe(const struct summary *run, const struct tally *tally,
                                    struct texts *texts) {
    uint32_t stack = run->sites[tally->oldest->site].key.shown_stack;
    uint32_t library_line = run->stacks[stack].library_line;
    uint32_t use = tally->key.first_use;
    struct tensor_group group = {.bytes = (int64_t)tally->bytes,
                                 .count = (int64_t)tally->count,
                                 .shape = shape_of(run, tally->oldest),
                                 .part = run->has_tensors ? tally->key.part : PART_LIMIT,
                                 .since_step = known_step_at(run, tally->oldest->made_tick),
                                 .age = tally->key.age,
                                 .place = place_of(run, stack, texts),
                                 .copy_of =
                                     tally->key.is_copy ? layers_text(run, tally, texts) : NULL};
    if (stack_of_block(run, tally->oldest)->server_pool == SERVER_KV_CACHE)
        group.purpose = "the server's KV cache";
    // The backward pass's own thread may have a line of PyTorch's, which is none of the job's.
    if (tally->oldest->phase == PHASE_BACKWARD && !run->stacks[stack].is_users)
        group.place = (struct place){0};
    if (use)
        group.operator_name = use == USE_COPY ? "copy"
                              : use == USE_MEMSET
                                  ? "fill"
                                  : operator_of_kernel(texts, run->trace->strings[use]);
    if (library_line)
        group.library = library_place_at(run->trace, library_line, texts);
    // Tensors that were made since the last scan have no holder yet.
    const struct holder_key *holder = tally->held_count ? &run->holders[tally->holder - 1] : NULL;
    bool is_saved = holder && holder->hold & HOLD_GRAPH;
    if (is_saved && tally->key.age == AGE_THIS_PASS && tally->oldest->call)
        group.holder = "the autograd graph, for the backward pass";
    else if (holder && (is_saved || 2 * tally->held_count > tally->count) &&
             *run->trace->strings[holder->scope] != '_')
        group.holder = holder_in_words(run, *holder, "", texts).text;
    return group;
}

// The outermost, which is the one that the job's line calls. One that ends in a tail call has no
// frame, and is then known only by a function of torch.nn.functional.
static const char *operator_in(const struct trace *trace, uint32_t stack, struct texts *texts) {
    const char *found = NULL;
    for (; stack && innermost_frame(trace, stack)->language == LANGUAGE_NATIVE;
         stack = trace->stacks[stack].parent) {
        const char *name = function_name(texts, innermost_frame(trace, stack)->function);
        if (starts_with(name, OPERATOR_PREFIX))
            found = name + strlen(OPERATOR_PREFIX);
    }
    if (!found && ends_with(innermost_frame(trace, stack)->file, "torch/nn/functional.py"))
        return text_format(texts, "%s", innermost_frame(trace, stack)->function);
    // An overload's name follows in capitals, as in add_Tensor.
    size_t size = found ? strspn(found, "abcdefghijklmnopqrstuvwxyz0123456789_") : 0;
    return size ? text_format(texts, "%.*s", (int)size - (found[size] != ':'), found) : NULL;
}

static const char *pool_of_segment(const struct summary *run, const struct block *segment) {
    if (segment->account == ACCOUNT_SEGMENT)
        return segment->is_captured ? GRAPH_POOLS : "PyTorch's pool";
    const struct framework *framework =
        framework_of(framework_of_site(run, &run->sites[segment->site]));
    return framework->name ?: framework->title ?: "another pool";
}

static void add_idle_pools(const struct summary *run, const struct snapshot *snapshot,
                           uint32_t device, struct report *report) {
    struct segment_map map = segment_map_of(snapshot);
    struct idle_pool *pools = NULL;
    FOR_EACH (segment, map.segments) {
        const struct block *first = segment->count ? &map.blocks[segment->first] : NULL;
        const char *name = pool_of_segment(
            run, first && first->account == ACCOUNT_OTHER_POOL ? first : &segment->whole);
        ptrdiff_t at = 0;
        while (at < arrlen(pools) && strcmp(pools[at].name, name) != 0)
            at++;
        if (at == arrlen(pools))
            arrput(pools, ((struct idle_pool){device, name, 0, 0}));
        pools[at].reserved += (int64_t)segment->whole.bytes;
        pools[at].bytes += (int64_t)segment->whole.bytes;
        for (size_t i = 0; i < segment->count; i++)
            pools[at].bytes -= (int64_t)first[i].bytes;
    }
    double least =
        fmax(LEAST_IDLE_BYTES, LEAST_IDLE_SHARE * (double)usage_reserved(&snapshot->usage));
    FOR_EACH (pool, pools)
        if ((double)pool->bytes >= least)
            arrput(report->idle_pools, *pool);
    arrfree(pools);
    segment_map_deinit(&map);
}

void tensors_add(const struct live_tensors *live, struct report *report) {
    const struct summary *run = live->run;
    if (report->has_oom) {
        report->oom.shape = shape_of(run, &live->request);
        report->oom.operator_name =
            operator_in(run->trace, run->failures.last.native_stack, &report->texts);
    }
    struct tally *tallies = tally_groups(live);
    FOR_EACH (tally, tallies) {
        if (tally - tallies < MAX_TENSOR_GROUPS)
            arrput(report->tensors, describe(run, tally, &report->texts));
        else
            report->unlisted_tensor_bytes += (int64_t)tally->bytes;
    }
    arrfree(tallies);
    FOR_EACH (device, report->devices) {
        bool has_failed = report->has_oom && report->oom.device == device->id;
        const struct snapshot *snapshot =
            snapshot_at(run, device->id, has_failed ? MOMENT_FAILURE : MOMENT_END);
        if (snapshot)
            add_idle_pools(run, snapshot, device->id, report);
    }
}
