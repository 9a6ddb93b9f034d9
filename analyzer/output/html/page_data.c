#include "analyzer/output/html/page_data.h"

#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"

// With the timeline's own limits, these keep the page under 5 MB.
#define MAX_TEXT_BYTES 160
#define MAX_NAMES 1500
#define MAX_FINDINGS 30
#define MAX_RANKS 256

#define ROW(...) row_of((json_t *[]){__VA_ARGS__, NULL})

static json_t *row_of(json_t **values) {
    json_t *row = json_array();
    while (*values)
        json_array_append_new(row, *values++);
    return row;
}

static json_t *whole(uint64_t number) {
    return json_integer((json_int_t)number);
}

static json_t *short_text(const char *text) {
    char cut[MAX_TEXT_BYTES + sizeof "..."];
    size_t size = text ? text_size_within(text, MAX_TEXT_BYTES) : 0;
    snprintf(cut, sizeof cut, "%.*s%s", (int)size, text ?: "", text && text[size] ? "..." : "");
    return text_value(cut);
}

static json_t *short_place(struct place place) {
    struct texts texts = {0};
    const char *label = place_label(place, &texts);
    // The end of a path says most.
    for (size_t size = strlen(label); size > MAX_TEXT_BYTES || (*label & 0xc0) == 0x80; size--)
        label++;
    json_t *value = OBJECT({"label", short_text(label)}, {"function", short_text(place.function)},
                           {"source", short_text(place.source)});
    texts_deinit(&texts);
    return value;
}

// A series is a flat list of changes: columns since the last one, then the new value less the old.
// Sizes are in units of the track's, so that a change too small to see takes no room.
struct changes {
    json_t *list;
    size_t column;
    int64_t value;
};

static void change_to(struct changes *changes, size_t column, int64_t value) {
    if (value == changes->value)
        return;
    json_array_append_new(changes->list, whole(column - changes->column));
    json_array_append_new(changes->list, json_integer(value - changes->value));
    *changes = (struct changes){changes->list, column, value};
}

enum {
    SERIES_USED = LAYER_COUNT,
    SERIES_FOUND,
    SERIES_LIMIT = SERIES_FOUND + LIT_FINDINGS
};

static json_t *series_value(const struct timeline *timeline, const struct track *track,
                            size_t series, double unit) {
    struct changes changes = {.list = json_array()};
    for (size_t i = 0; i < timeline->column_count; i++) {
        const struct column *column = &track->columns[i];
        double bytes = series < SERIES_USED    ? column->layers[series]
                       : series == SERIES_USED ? column->used
                                               : (double)column->found[series - SERIES_FOUND];
        change_to(&changes, i, (int64_t)ceil(fmin(fmax(bytes, 0) / unit, 0x1p52)));
    }
    return changes.list;
}

static json_t *segment_value(const struct drawn_segment *segment) {
    return ROW(whole(segment->bytes),
               ARRAY_OF(piece, segment->pieces,
                        ROW(whole(piece->offset), whole(piece->extent), whole(piece->bytes),
                            whole(piece->blocks), json_integer(piece->line))));
}

static json_t *scene_value(const struct scene *scene) {
    return OBJECT({"name", text_value(scene->name)}, {"seconds", real_value(scene->seconds)},
                  {"step", number_value(scene->step)},
                  {"shares", ARRAY_OF(share, scene->shares,
                                      ROW(whole(share->call), json_integer(share->line),
                                          whole(share->bytes), whole(share->blocks)))},
                  {"segments", ARRAY_OF(segment, scene->segments, segment_value(segment))},
                  {"segmentsLeftOut", whole(scene->segments_left_out)});
}

static json_t *track_value(const struct timeline *timeline, const struct track *track) {
    double ceiling = track_ceiling(timeline, track);
    double unit = exp2(ceil(log2(fmax(ceiling / 0x1p17, 1))));
    json_t *series = json_array();
    for (size_t i = 0; i < SERIES_LIMIT; i++)
        json_array_append_new(series, series_value(timeline, track, i, unit));
    return OBJECT({"device", whole(track->device->id)}, {"name", short_text(track->device->name)},
                  {"capacity", number_value(track->device->capacity)},
                  {"ceiling", rounded_value(ceiling)}, {"unit", rounded_value(unit)},
                  {"series", series},
                  {"scenes", ARRAY_OF(scene, track->scenes, scene_value(scene))});
}

// `numbers` has each name's, from 1. A failure's is kept whatever else has to go.
static int64_t name_number(json_t *numbers, const char *name, enum lane lane) {
    json_t *text = short_text(name);
    const char *key = json_string_value(text);
    if (key && !json_object_get(numbers, key) &&
        json_object_size(numbers) < MAX_NAMES * (lane == LANE_FAILURES ? 2 : 1))
        json_object_set_new(numbers, key, whole(json_object_size(numbers) + 1));
    int64_t number = key ? json_integer_value(json_object_get(numbers, key)) : 0;
    json_decref(text);
    return number;
}

static json_t *lane_value(const struct timeline *timeline, enum lane lane, json_t *numbers) {
    struct changes counts = {.list = json_array()};
    struct changes names = {.list = json_array()};
    struct changes busy = {.list = json_array()};
    for (size_t i = 0; i < timeline->column_count; i++) {
        const struct lane_cell *cell = &timeline->lanes[lane][i];
        change_to(&counts, i, (int64_t)cell->count);
        change_to(&busy, i, cell->is_busy);
        if (cell->count)
            change_to(&names, i, name_number(numbers, cell->name, lane));
    }
    return OBJECT({"label", json_string(LANE_NAMES[lane])}, {"counts", counts.list},
                  {"names", names.list}, {"busy", busy.list});
}

static json_t *line_value(const struct source_line *line) {
    return OBJECT({"place", short_place(line->place)}, {"findings", whole(line->findings)},
                  {"blocks", whole(line->blocks)}, {"peak", whole(line->peak_bytes)},
                  {"end", whole(line->end_bytes)}, {"holder", short_text(line->holder)},
                  {"kernels", ARRAY_OF(name, line->kernels, short_text(*name))});
}

static json_t *graph_value(const struct compiled_graph *graph) {
    return OBJECT({"engine", text_value(graph->engine)}, {"name", short_text(graph->name)},
                  {"arguments", short_text(graph->last_arguments)},
                  {"place", short_place(graph->place)}, {"count", whole(graph->count)},
                  {"seconds", real_value(graph->seconds)},
                  {"steps", ROW(number_value(graph->first_step), number_value(graph->last_step))},
                  {"span", ROW(real_value(graph->first_seconds), real_value(graph->last_seconds))});
}

static json_t *timeline_value(const struct timeline *timeline) {
    json_t *numbers = json_object();
    json_t *lanes = json_array();
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        json_array_append_new(lanes, lane_value(timeline, lane, numbers));
    json_t *names = ROW(json_null());
    for (void *at = json_object_iter(numbers); at; at = json_object_iter_next(numbers, at))
        json_array_append_new(names, json_string(json_object_iter_key(at)));
    json_decref(numbers);
    json_t *finding_layers = json_array();
    json_t *found_in = json_array();
    for (size_t i = 0; i < LIT_FINDINGS; i++) {
        json_array_append_new(finding_layers, whole(timeline->finding_layers[i]));
        json_array_append_new(found_in, whole(timeline->found_in[i]));
    }
    return OBJECT(
        {"from", real_value(timeline->from_seconds)}, {"to", real_value(timeline->to_seconds)},
        {"columns", whole(timeline->column_count)}, {"stepsBefore", whole(timeline->steps_before)},
        {"tracks", ARRAY_OF(track, timeline->tracks, track_value(timeline, track))},
        {"lanes", lanes}, {"names", names}, {"findingLayers", finding_layers},
        {"foundIn", found_in}, {"lines", ARRAY_OF(line, timeline->lines, line_value(line))},
        {"calls", ARRAY_OF(call, timeline->calls, ROW(whole(call->parent), whole(call->frame)))},
        {"frames", ARRAY_OF(frame, timeline->frames, short_place(*frame))},
        {"graphs", ARRAY_OF(graph, timeline->graphs, graph_value(graph))});
}

static json_t *names_value(const struct ledger_name *names, size_t count, bool has_colours) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            array,
            OBJECT(
                {"key", json_string(names[i].key)}, {"label", json_string(names[i].label)},
                {"colour", text_value(has_colours && i < LAYER_COUNT ? LAYER_COLOURS[i] : NULL)}));
    return array;
}

static void keep_first(json_t *array, size_t count) {
    while (json_array_size(array) > count)
        json_array_remove(array, json_array_size(array) - 1);
}

json_t *page_data(const struct report *report, const struct timeline *timeline) {
    json_t *value = report_summary_value(report);
    json_t *ranks = json_object_get(value, "ranks");
    keep_first(json_object_get(value, "findings"), MAX_FINDINGS);
    for (size_t i = json_array_size(ranks); i-- > MAX_RANKS;)
        if (!report->ranks[i].difference)
            json_array_remove(ranks, i);
    return OBJECT({"report", value}, {"ledgerLines", names_value(LINE_NAMES, LINE_LIMIT, true)},
                  {"ledgerParts", names_value(PART_NAMES, PART_LIMIT, false)},
                  {"timeline", timeline ? timeline_value(timeline) : json_null()});
}
