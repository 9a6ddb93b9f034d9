#include "analyzer/report/timeline/columns.h"

#include "analyzer/base/symbol_names.h"
#include "analyzer/report/places.h"

struct grid {
    struct timeline *timeline;
    const struct summary *run;
    struct view view;
};

static size_t column_at(struct grid grid, uint64_t time_ns) {
    struct view view = grid.view;
    double share =
        (double)(time_ns - MIN(time_ns, view.from_ns)) / (double)(view.to_ns - view.from_ns);
    size_t count = grid.timeline->column_count;
    return MIN((size_t)(fmin(share, 1) * (double)count), count - 1);
}

// Past the last if the bin is out of view.
static size_t column_of_bin(struct grid grid, uint64_t index) {
    uint64_t time_ns = grid.run->bins.from_ns + index * grid.run->bins.bin_ns;
    return time_ns > grid.view.to_ns ? SIZE_MAX : column_at(grid, time_ns);
}

static void fill_track(struct grid grid, struct track *track) {
    const struct memory_bin *bins = grid.run->bins.memory[track->device->id];
    struct memory_state last = {.used = NAN};
    size_t next = 0;
    for (size_t i = 0; i < grid.timeline->column_count; i++) {
        struct memory_state most = last;
        uint64_t reserved = last.reserved;
        double used = last.used;
        for (; next < arrlenu(bins) && column_of_bin(grid, bins[next].index) <= i; next++) {
            most = bins[next].most_allocated.allocated >= most.allocated ? bins[next].most_allocated
                                                                         : most;
            reserved = MAX(reserved, bins[next].most_reserved);
            used = fmax(used, bins[next].most_used);
            last = bins[next].last;
        }
        struct column *column = &track->columns[i];
        memcpy(column->layers, most.layers, sizeof column->layers);
        // The pool may have been at its largest at another moment.
        column->layers[LINE_POOL_CACHED] += (double)(reserved - MIN(reserved, most.reserved));
        column->used = used;
        column->tick = most.tick;
    }
}

static size_t first_column_from(const struct column *columns, size_t count, uint64_t tick) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (columns[middle].tick < tick)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// Each change goes into the first column that it shows in, and the columns are then added up.
static void add_findings(struct grid grid, struct track *track, struct line_table *lines) {
    size_t count = grid.timeline->column_count;
    for (uint32_t id = 0; id < arrlenu(grid.run->sites); id++) {
        const struct site *site = &grid.run->sites[id];
        if (site->key.device != track->device->id || site->key.makes != MAKES_BLOCKS || !site->made)
            continue;
        for (uint64_t findings = line_table_findings(lines, id); findings;) {
            unsigned finding = take_bit(&findings);
            grid.timeline->found_in[finding] |= 1U << site->line;
            for (const struct level *level = site->held.levels + 1;
                 level <= &arrlast(site->held.levels); level++) {
                size_t column = first_column_from(track->columns, count, level->tick);
                if (column < count)
                    track->columns[column].found[finding] += level->amount - level[-1].amount;
            }
        }
    }
    for (size_t i = 1; i < count; i++)
        for (size_t finding = 0; finding < LIT_FINDINGS; finding++)
            track->columns[i].found[finding] += track->columns[i - 1].found[finding];
}

static const char *name_in(struct grid grid, enum lane lane, const struct lane_bin *bin) {
    struct texts *texts = &grid.timeline->texts;
    const char *name = grid.run->trace->strings[bin->name];
    if (lane == LANE_FAILURES || lane == LANE_RETRIES)
        return oom_text(
            &(struct oom){.requested = bin->bytes, .place = place_of(grid.run, bin->stack, texts)},
            texts);
    if (lane == LANE_RANGES && *name)
        return shown_text(grid.run, TEXT_LABEL, bin->name, texts);
    return !*name
               ? NULL
               : text_format(texts, "%s", lane == LANE_KERNELS ? kernel_name(texts, name) : name);
}

static void fill_lane(struct grid grid, enum lane lane) {
    const struct lane_bin *bins = grid.run->bins.lanes[lane];
    struct lane_cell *cells = grid.timeline->lanes[lane];
    // A kernel's name is slow to work out, and comes again and again.
    AUTO_FREE const char **names = zeroed_array(grid.run->trace->string_count, sizeof *names);
    FOR_EACH (bin, bins) {
        size_t column = column_of_bin(grid, bin->index);
        if (column == SIZE_MAX)
            break;
        cells[column].count += bin->count;
        if (bin == &arrlast(bins) || column_of_bin(grid, bin[1].index) != column)
            cells[column].name = names[bin->name] =
                (bin->name ? names[bin->name] : NULL) ?: name_in(grid, lane, bin);
        size_t first = bin->start_ns == UINT64_MAX ? column : column_at(grid, bin->start_ns);
        for (size_t i = column; i-- > first && !cells[i].is_busy;)
            cells[i].is_busy = true;
    }
}

static void fill_steps(struct grid grid) {
    const struct loop *loop = grid.run->loops;
    struct view view = grid.view;
    size_t count = grid.timeline->column_count;
    uint64_t before =
        view.from_ns ? MIN(step_at_time(loop->starts, view.from_ns - 1), loop->steps) : 0;
    grid.timeline->steps_before = before;
    for (size_t i = 0; i < count; i++) {
        uint64_t end_ns = view.from_ns + (uint64_t)((unsigned __int128)(view.to_ns - view.from_ns) *
                                                    (i + 1) / count);
        bool is_last = end_ns >= grid.run->duration_ns;
        uint64_t steps = MAX(
            before, is_last ? loop->steps : MIN(step_at_time(loop->starts, end_ns), loop->steps));
        grid.timeline->lanes[LANE_STEPS][i].count = steps - before;
        before = steps;
    }
}

void columns_fill(struct timeline *timeline, struct line_table *lines, struct view view) {
    struct grid grid = {timeline, lines->run, view};
    FOR_EACH (track, timeline->tracks) {
        fill_track(grid, track);
        add_findings(grid, track, lines);
    }
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        fill_lane(grid, lane);
    if (loop_has_steps(grid.run->loops))
        fill_steps(grid);
}
