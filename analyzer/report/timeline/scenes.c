#include "analyzer/report/timeline/scenes.h"

#include "analyzer/base/containers.h"
#include "analyzer/engine/summary/segment_map.h"
#include "analyzer/report/places.h"

// For all scenes together. These keep the page under 5 MB.
#define MAX_SHARES 12000
#define MAX_PIECES 30000
#define MAX_CALLS 8000
#define MAX_FRAMES 1500

struct builder {
    struct timeline *timeline;
    const struct summary *run;
    struct line_table *lines;
    size_t scene_count;
    struct known_call {
        struct call key;
    } * calls;               // an stb_ds set, in step with the timeline's
    uint32_t *frame_numbers; // by the trace's frame: 1 + its place in the timeline's
    uint32_t *call_of_stack;
};

// With no room for another, its blocks stay with its caller.
static uint32_t add_call(struct builder *builder, uint32_t parent, uint32_t stack) {
    struct timeline *timeline = builder->timeline;
    const struct trace *trace = builder->run->trace;
    uint32_t *number = &builder->frame_numbers[trace->stacks[stack].frame];
    if (!*number && arrlen(timeline->frames) < MAX_FRAMES) {
        arrput(timeline->frames, place_at(trace, stack, &timeline->texts));
        *number = (uint32_t)arrlen(timeline->frames);
    }
    struct call call = {parent, *number - 1};
    if (*number && hmgeti(builder->calls, call) < 0 && arrlen(timeline->calls) < MAX_CALLS) {
        hmputs(builder->calls, (struct known_call){call});
        arrput(timeline->calls, call);
    }
    return *number && hmgeti(builder->calls, call) >= 0 ? (uint32_t)hmgeti(builder->calls, call) + 1
                                                        : parent;
}

// The user's own frames, and the framework's function that they reached.
static uint32_t call_of(struct builder *builder, uint32_t stack) {
    const struct trace *trace = builder->run->trace;
    if (builder->call_of_stack[stack])
        return builder->call_of_stack[stack];
    uint32_t chain[TRACE_MAX_STACK_DEPTH];
    size_t depth = 0;
    uint32_t own = builder->run->stacks[stack].own;
    for (uint32_t at = stack; at; at = trace->stacks[at].parent) {
        const struct frame *frame = innermost_frame(trace, at);
        if (at == own || (depth ? frame_is_users(frame) : frame->language == LANGUAGE_PYTHON))
            chain[depth++] = at;
    }
    uint32_t call = 0;
    while (depth)
        call = add_call(builder, call, chain[--depth]);
    return builder->call_of_stack[stack] = call;
}

struct stack_total {
    uint32_t key;
    uint32_t site;
    uint64_t bytes;
    uint64_t blocks;
};

static int largest_total_first(const void *left, const void *right) {
    const struct stack_total *a = left;
    const struct stack_total *b = right;
    return ORDER(b->bytes, a->bytes) ?: ORDER(a->key, b->key);
}

static struct call_share *shares_in(struct builder *builder, const struct snapshot *snapshot) {
    struct stack_total *by_stack = NULL;
    FOR_EACH (block, snapshot->blocks) {
        if (!counts_as_allocated(block->account))
            continue;
        uint32_t stack = builder->run->sites[block->site].key.shown_stack;
        if (hmgeti(by_stack, stack) < 0)
            hmputs(by_stack, ((struct stack_total){.key = stack, .site = block->site}));
        hmgetp(by_stack, stack)->bytes += block->bytes;
        hmgetp(by_stack, stack)->blocks++;
    }
    if (by_stack)
        qsort(by_stack, hmlenu(by_stack), sizeof *by_stack, largest_total_first);
    struct call_share *shares = NULL;
    struct call_share rest = {.line = NO_LINE};
    for (const struct stack_total *total = by_stack; by_stack && total < by_stack + hmlen(by_stack);
         total++) {
        if (arrlenu(shares) < MAX_SHARES / MAX(builder->scene_count, 1)) {
            arrput(shares, ((struct call_share){call_of(builder, total->key),
                                                line_table_find(builder->lines, total->site),
                                                total->bytes, total->blocks}));
        } else {
            rest.bytes += total->bytes;
            rest.blocks += total->blocks;
        }
    }
    if (rest.blocks)
        arrput(shares, rest);
    hmfree(by_stack);
    return shares;
}

// Blocks that start within `grain` of a piece's start join it.
static struct piece *pieces_in(struct builder *builder, const struct segment_map *map,
                               const struct mapped_segment *segment, uint64_t grain) {
    struct piece *pieces = NULL;
    uint64_t largest = 0;
    for (size_t i = 0; i < segment->count; i++) {
        const struct block *block = &map->blocks[segment->first + i];
        uint64_t offset = block->address - segment->whole.address;
        if (!pieces || offset - arrlast(pieces).offset >= grain) {
            arrput(pieces, (struct piece){.offset = offset});
            largest = 0;
        }
        struct piece *piece = &arrlast(pieces);
        piece->extent = offset + block->bytes - piece->offset;
        piece->bytes += block->bytes;
        piece->blocks++;
        if (block->bytes >= largest)
            piece->line = line_table_find(builder->lines, block->site);
        largest = MAX(largest, block->bytes);
    }
    return pieces;
}

static int largest_segment_first(const void *left, const void *right) {
    const struct block *a = &((const struct mapped_segment *)left)->whole;
    const struct block *b = &((const struct mapped_segment *)right)->whole;
    return ORDER(b->bytes, a->bytes) ?: ORDER(a->born_tick, b->born_tick);
}

static void add_segments(struct builder *builder, const struct snapshot *snapshot,
                         struct scene *scene) {
    struct segment_map map = segment_map_of(snapshot);
    SORT(map.segments, largest_segment_first);
    // A named moment is the one that people look at.
    size_t room = MAX_PIECES / MAX(builder->scene_count, 1) * (scene->name ? 2 : 1) / 2;
    size_t count = MIN(arrlenu(map.segments), room);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += map.segments[i].whole.bytes;
    uint64_t grain = arrlenu(map.blocks) > room ? bytes / room : 0;
    for (size_t i = 0; i < count; i++)
        arrput(scene->segments,
               ((struct drawn_segment){map.segments[i].whole.bytes,
                                       pieces_in(builder, &map, &map.segments[i], grain)}));
    scene->segments_left_out = arrlenu(map.segments) - count;
    segment_map_deinit(&map);
}

static int earliest_first(const void *left, const void *right) {
    const struct scene *a = left;
    const struct scene *b = right;
    return ORDER(a->seconds, b->seconds) ?: strcmp(b->name ?: "", a->name ?: "");
}

static void add_scene(struct builder *builder, struct track *track, const struct snapshot *snapshot,
                      const char *name) {
    struct scene scene = {.name = name,
                          .seconds = (double)snapshot->time_ns / NS_PER_SECOND,
                          .step = known_step_at(builder->run, snapshot->tick),
                          .shares = shares_in(builder, snapshot)};
    add_segments(builder, snapshot, &scene);
    arrput(track->scenes, scene);
}

static void add_track(struct builder *builder, struct track *track, const struct report *report) {
    static const char *const NAMES[] = {"peak", "failure", "end"};
    uint32_t device = track->device->id;
    for (size_t moment = 0; moment < COUNT_OF(NAMES); moment++)
        if (report_ledger(report, device, NAMES[moment]) &&
            snapshot_at(builder->run, device, moment))
            add_scene(builder, track, snapshot_at(builder->run, device, moment), NAMES[moment]);
    FOR_EACH (sample, builder->run->devices[device].samples)
        if (sample->blocks && !trace_lacks(builder->run->trace, LACK_HISTORY))
            add_scene(builder, track, sample, NULL);
    SORT(track->scenes, earliest_first);
}

void scenes_add(struct timeline *timeline, const struct summary *run, struct line_table *lines,
                const struct report *report) {
    size_t count = 0;
    FOR_EACH (track, timeline->tracks)
        count += MOMENT_REQUESTED + arrlenu(run->devices[track->device->id].samples);
    struct builder builder = {
        .timeline = timeline,
        .run = run,
        .lines = lines,
        .scene_count = count,
        .frame_numbers = zeroed_array(run->trace->frame_count, sizeof(uint32_t)),
        .call_of_stack = zeroed_array(run->trace->stack_count, sizeof(uint32_t))};
    arrput(timeline->calls, (struct call){0});
    FOR_EACH (track, timeline->tracks)
        add_track(&builder, track, report);
    hmfree(builder.calls);
    free(builder.frame_numbers);
    free(builder.call_of_stack);
}

void scenes_destroy(struct scene *scenes) {
    FOR_EACH (scene, scenes) {
        FOR_EACH (segment, scene->segments)
            arrfree(segment->pieces);
        arrfree(scene->segments);
        arrfree(scene->shares);
    }
    arrfree(scenes);
}
