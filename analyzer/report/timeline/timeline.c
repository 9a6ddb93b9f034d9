#include "analyzer/report/timeline/timeline.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/timeline/columns.h"
#include "analyzer/report/timeline/graph_table.h"
#include "analyzer/report/timeline/scenes.h"

// A run that never uses this share of the card is drawn to its own height.
#define SHARE_TO_SHOW_CAPACITY 0.4
#define HEADROOM 1.05

static uint32_t layers_of(const struct finding *finding) {
    static const struct {
        const char *kind;
        uint32_t layers;
    } KINDS[] = {
        {"fragmentation", 1U << LINE_POOL_CACHED},
        {"fixed-overhead", 1U << LINE_CONTEXT | 1U << LINE_MODULES | 1U << LINE_LIBRARIES},
        {"other-process", 1U << LINE_OTHER_PROCESSES},
        {"peak", 1U << LINE_POOL_IN_USE | 1U << LINE_DIRECT},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (strcmp(finding->kind, KINDS[i].kind) == 0)
            return KINDS[i].layers;
    return 0;
}

// A finding whose lines' blocks fall far short of it is in memory that has no blocks: whichever
// layer rose most.
static uint32_t layers_in_place_of_blocks(const struct timeline *timeline, size_t index,
                                          const struct finding *finding) {
    FOR_EACH (track, timeline->tracks) {
        if (track->device->id != finding->device || finding->bytes <= 0)
            continue;
        const struct column *middle = &track->columns[timeline->column_count / 2];
        double rises[LAYER_COUNT] = {0};
        size_t most = 0;
        for (size_t i = 0; i < timeline->column_count; i++) {
            if (track->columns[i].found[index] >= (uint64_t)finding->bytes / 4)
                return 0;
            for (size_t layer = 0; layer < LAYER_COUNT && i > timeline->column_count / 2; layer++)
                rises[layer] =
                    fmax(rises[layer], track->columns[i].layers[layer] - middle->layers[layer]);
        }
        for (size_t layer = 0; layer < LAYER_COUNT; layer++)
            most = rises[layer] > rises[most] ? layer : most;
        return rises[most] >= (double)finding->bytes / 8 ? 1U << most : 0;
    }
    return 0;
}

static bool lay_out(struct timeline *timeline, const struct report *report, uint64_t duration_ns,
                    struct view *view, struct error *error) {
    FOR_EACH (device, report->devices)
        if (view->device == ALL_DEVICES || view->device == device->id)
            arrput(timeline->tracks, (struct track){.device = device});
    if (view->device != ALL_DEVICES && !timeline->tracks)
        return fail(error, "the run did not use GPU %s", as_count(view->device).text);
    if (view->from_ns && view->from_ns >= duration_ns)
        return fail(error, "--from %g s is past the run's end, at %.3f s",
                    (double)view->from_ns / NS_PER_SECOND, (double)duration_ns / NS_PER_SECOND);
    if (view->to_ns && view->to_ns <= view->from_ns)
        return fail(error, "--to must be later than --from");
    view->to_ns = MAX(MIN(view->to_ns ?: duration_ns, duration_ns), 1);
    timeline->from_seconds = (double)view->from_ns / NS_PER_SECOND;
    timeline->to_seconds = (double)view->to_ns / NS_PER_SECOND;
    timeline->column_count =
        view->columns / (view->has_details ? MAX(arrlenu(timeline->tracks), 1) : 1);
    FOR_EACH (track, timeline->tracks)
        track->columns = zeroed_array(timeline->column_count, sizeof *track->columns);
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        timeline->lanes[lane] = zeroed_array(timeline->column_count, sizeof **timeline->lanes);
    return true;
}

bool timeline_make(struct timeline *timeline, const struct summary *run,
                   const struct report *report, struct view view, struct error *error) {
    *timeline = (struct timeline){0};
    if (!lay_out(timeline, report, run->duration_ns, &view, error))
        return false;
    struct line_table lines;
    line_table_init(&lines, run, report, &timeline->texts);
    columns_fill(timeline, &lines, view);
    for (size_t i = 0; i < MIN(arrlenu(report->findings), LIT_FINDINGS); i++)
        timeline->finding_layers[i] =
            layers_of(&report->findings[i])
                ?: layers_in_place_of_blocks(timeline, i, &report->findings[i]);
    if (view.has_details) {
        timeline->lines = line_table_finish(&lines);
        scenes_add(timeline, run, &lines, report);
        timeline->graphs = graph_table_of(run, &timeline->texts);
    }
    line_table_deinit(&lines);
    return true;
}

void timeline_deinit(struct timeline *timeline) {
    FOR_EACH (track, timeline->tracks) {
        free(track->columns);
        scenes_destroy(track->scenes);
    }
    FOR_EACH (line, timeline->lines)
        arrfree(line->kernels);
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        free(timeline->lanes[lane]);
    arrfree(timeline->tracks);
    arrfree(timeline->lines);
    arrfree(timeline->calls);
    arrfree(timeline->frames);
    arrfree(timeline->graphs);
    texts_deinit(&timeline->texts);
}

double column_top(const struct column *column) {
    double top = 0;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        top += fmax(column->layers[layer], 0);
    return fmax(top, column->used);
}

double column_take_lit(const struct timeline *timeline, struct column *column) {
    uint32_t holders = timeline->finding_layers[0] ?: timeline->found_in[0];
    double most = timeline->finding_layers[0] ? INFINITY : (double)column->found[0];
    double bytes = 0;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        double taken =
            holders & 1U << layer ? fmin(most - bytes, fmax(column->layers[layer], 0)) : 0;
        column->layers[layer] -= taken;
        bytes += taken;
    }
    return bytes;
}

double track_ceiling(const struct timeline *timeline, const struct track *track) {
    double top = 0;
    for (size_t i = 0; i < timeline->column_count; i++)
        top = fmax(top, column_top(&track->columns[i]));
    double capacity = (double)track->device->capacity;
    return capacity > 0 && top >= SHARE_TO_SHOW_CAPACITY * capacity ? fmax(top, capacity)
                                                                    : top * HEADROOM;
}
