#include "analyzer/timeline/columns.h"

#include "analyzer/diagnoses/accounting.h"
#include "analyzer/diagnoses/places.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/symbol_names.h"

struct level {
    struct inventory inventory; // with no entries
    uint64_t library_bytes;
    uint64_t found[LIT_FINDINGS];
};

struct gauge {
    struct level now;
    // In the open column.
    struct level most_allocated;
    struct level most_used;
    uint64_t most_sampled;
};

// What the open column's lanes will be named by.
struct last_seen {
    uint64_t name;
    uint64_t stack;
    uint64_t bytes;
};

struct columns {
    struct timeline *timeline;
    struct line_table *lines;
    struct view view;
    struct gauge gauges[TRACE_MAX_DEVICES];
    struct last_seen last[LANE_LIMIT];
    size_t open;
    uint64_t steps;
    bool has_begun;
    bool has_ended;
};

struct columns *columns_create(struct timeline *timeline, struct line_table *lines,
                               struct view view) {
    struct columns *columns = zeroed_array(1, sizeof *columns);
    *columns = (struct columns){.timeline = timeline, .lines = lines, .view = view};
    return columns;
}

static size_t column_at(const struct columns *columns, uint64_t time_ns) {
    struct view view = columns->view;
    double share =
        (double)(time_ns - MIN(time_ns, view.from_ns)) / (double)(view.to_ns - view.from_ns);
    size_t count = columns->timeline->column_count;
    return MIN((size_t)(fmin(share, 1) * (double)count), count - 1);
}

static int64_t use_of(const struct level *level) {
    const struct inventory *inventory = &level->inventory;
    return overhead_block_bytes(&inventory->overhead, &inventory->books) +
           inventory->overhead.hidden_bytes + inventory->overhead.other_process_bytes;
}

static void begin_column(struct columns *columns) {
    FOR_EACH (track, columns->timeline->tracks) {
        struct gauge *gauge = &columns->gauges[track->device->id];
        gauge->most_allocated = gauge->most_used = gauge->now;
        gauge->most_sampled = 0;
    }
}

static void fill_column(struct column *column, const struct gauge *gauge, uint32_t device,
                        const struct replay *replay) {
    double lines[LINE_LIMIT];
    accounting_lines(replay, device, &gauge->most_used.inventory, gauge->most_used.library_bytes,
                     lines);
    column->used = gauge->most_sampled ? fmax(lines[LINE_USED], (double)gauge->most_sampled)
                                       : lines[LINE_USED];
    const struct level *level = &gauge->most_allocated;
    accounting_lines(replay, device, &level->inventory, level->library_bytes, lines);
    memcpy(column->layers, lines, sizeof column->layers);
    memcpy(column->found, level->found, sizeof column->found);
    // The pool may have been at its largest at another moment.
    const struct device_books *books = &level->inventory.books;
    uint64_t reserved = device_reserved(&gauge->most_used.inventory.books);
    column->layers[LINE_POOL_CACHED] += (double)(reserved - MIN(reserved, device_reserved(books)));
}

static const char *name_in(enum lane lane, struct last_seen last, const struct replay *replay,
                           struct texts *texts) {
    const char *name = replay->trace->strings[last.name];
    if (lane == LANE_FAILURES || lane == LANE_RETRIES)
        return oom_text(&(struct oom){.requested = last.bytes,
                                      .place = place_of(replay, (uint32_t)last.stack, texts)},
                        texts);
    return !*name
               ? NULL
               : text_format(texts, "%s", lane == LANE_KERNELS ? kernel_name(texts, name) : name);
}

static void close_columns(struct columns *columns, const struct replay *replay, size_t next) {
    struct timeline *timeline = columns->timeline;
    for (; columns->open < next; columns->open++) {
        FOR_EACH (track, timeline->tracks)
            fill_column(&track->columns[columns->open], &columns->gauges[track->device->id],
                        track->device->id, replay);
        for (enum lane lane = 0; lane < LANE_LIMIT; lane++) {
            struct lane_cell *cell = &timeline->lanes[lane][columns->open];
            if (cell->count)
                cell->name = name_in(lane, columns->last[lane], replay, &timeline->texts);
        }
        begin_column(columns);
    }
}

void columns_finish(struct columns *columns, const struct replay *replay) {
    close_columns(columns, replay, columns->timeline->column_count);
    free(columns);
}

// Whether this time is in view. If it is, its column is now the open one.
static bool move_to(struct columns *columns, const struct replay *replay, uint64_t time_ns) {
    if (columns->has_ended || (!columns->has_begun && time_ns < columns->view.from_ns))
        return false;
    if (!columns->has_begun)
        begin_column(columns);
    columns->has_begun = true;
    columns->has_ended = time_ns > columns->view.to_ns;
    close_columns(columns, replay,
                  columns->has_ended ? columns->timeline->column_count
                                     : column_at(columns, time_ns));
    return !columns->has_ended;
}

static enum lane lane_of(const struct event *event) {
    switch (event->kind) {
    case EVENT_LAUNCH:
    case EVENT_GRAPH_LAUNCH:
        return LANE_KERNELS;
    case EVENT_RANGE_BEGIN:
    case EVENT_MARK:
        return LANE_RANGES;
    case EVENT_COMPILE:
        return event->engine == ENGINE_MODULE || event->outcome != COMPILE_DONE ? LANE_LIMIT
                                                                                : LANE_COMPILES;
    case EVENT_FAILURE:
        return event->segment ? LANE_RETRIES : LANE_FAILURES;
    default:
        return LANE_LIMIT;
    }
}

static void add_to_lanes(struct columns *columns, const struct event *event) {
    enum lane lane = lane_of(event);
    bool has_device = event_fields(event->kind) & HAS(DEVICE) && lane != LANE_COMPILES;
    if (lane == LANE_LIMIT || (has_device && columns->view.device != ALL_DEVICES &&
                               columns->view.device != event->device))
        return;
    struct lane_cell *cells = columns->timeline->lanes[lane];
    cells[columns->open].count++;
    columns->last[lane] = (struct last_seen){event->name, event->stack, event->bytes};
    size_t first = column_at(columns, event->time_ns - MIN(event->time_ns, event->duration_ns));
    for (size_t i = columns->open; event->duration_ns && i-- > first && !cells[i].is_busy;)
        cells[i].is_busy = true;
}

static void read_gauge(struct gauge *gauge, const struct device_history *history,
                       const struct device_books *books) {
    struct level *now = &gauge->now;
    now->inventory.books = *books;
    now->inventory.outside = history->outside;
    now->inventory.overhead = history->overhead;
    if (device_allocated(books) >= device_allocated(&gauge->most_allocated.inventory.books))
        gauge->most_allocated = *now;
    if (use_of(now) >= use_of(&gauge->most_used))
        gauge->most_used = *now;
}

static void on_event(void *context, const struct replay *replay, struct books *books,
                     const struct event *event) {
    struct columns *columns = context;
    if (event->kind == EVENT_KERNEL_TIME)
        return;
    uint64_t steps = replay_has_steps(replay) ? replay->makers.windows.steps : 0;
    if (move_to(columns, replay, event->time_ns)) {
        columns->timeline->lanes[LANE_STEPS][columns->open].count += steps - columns->steps;
        add_to_lanes(columns, event);
    } else if (!columns->has_begun) {
        columns->timeline->steps_before = steps;
    }
    columns->steps = steps;
    if (event->kind == EVENT_LAUNCH || columns->has_ended)
        return;
    FOR_EACH (track, columns->timeline->tracks) {
        uint32_t id = track->device->id;
        read_gauge(&columns->gauges[id], &replay->devices[id], &books->devices[id]);
    }
    uint64_t *sampled = &columns->gauges[event->device].most_sampled;
    *sampled = event->kind == EVENT_DEVICE_SAMPLE ? MAX(*sampled, event->bytes) : *sampled;
}

static void on_block(void *context, const struct replay *replay, const struct block *block,
                     bool is_birth, uint64_t time_ns) {
    struct columns *columns = context;
    move_to(columns, replay, time_ns);
    struct level *now = &columns->gauges[block->device].now;
    uint64_t change = is_birth ? block->bytes : -block->bytes;
    bool is_librarys =
        is_librarys_direct_block(replay, block->account, block->origin, block->maker);
    now->library_bytes += is_librarys ? change : 0;
    if (!is_allocated(block) && block->account != ACCOUNT_FRAMEWORK_LIBRARY)
        return;
    enum ledger_line layer = is_librarys || !is_allocated(block) ? LINE_LIBRARIES
                             : block->account == ACCOUNT_DIRECT  ? LINE_DIRECT
                                                                 : LINE_POOL_IN_USE;
    for (uint32_t findings = line_table_add(columns->lines, block, is_birth); findings;) {
        unsigned finding = take_field(&findings);
        now->found[finding] += change;
        columns->timeline->found_in[finding] |= 1U << layer;
    }
}

struct observer columns_observer(struct columns *columns) {
    return (struct observer){columns, on_event, on_block};
}
