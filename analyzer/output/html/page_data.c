#include "analyzer/output/html/page_data.h"

#include "analyzer/base/containers.h"
#include "analyzer/output/render.h"

// With the timeline's own limits, these keep the page under 5 MB.
#define MAX_TEXT_BYTES 160
#define MAX_NAMES 1500
#define MAX_FINDINGS 30
#define MAX_RANKS 256
#define MAX_POOLS 256

static yajl_val whole(uint64_t number) {
    return json_integer((int64_t)number);
}

static yajl_val short_text(const char *text) {
    char cut[MAX_TEXT_BYTES + sizeof "..."];
    size_t size = text ? text_size_within(text, MAX_TEXT_BYTES) : 0;
    snprintf(cut, sizeof cut, "%.*s%s", (int)size, text ?: "", text && text[size] ? "..." : "");
    return text_value(cut);
}

static yajl_val short_place(struct place place) {
    struct texts texts = {0};
    const char *label = place_label(place, &texts);
    // The end of a path says most.
    for (size_t size = strlen(label); size > MAX_TEXT_BYTES || (*label & 0xc0) == 0x80; size--)
        label++;
    yajl_val value = OBJECT({"label", short_text(label)}, {"function", short_text(place.function)},
                            {"source", short_text(place.source)});
    texts_deinit(&texts);
    return value;
}

// A series is a flat list of changes: columns since the last one, then the new value less the old.
// Sizes are in units of the track's, so that a change too small to see takes no room.
struct changes {
    yajl_val list;
    size_t column;
    int64_t value;
};

static void change_to(struct changes *changes, size_t column, int64_t value) {
    if (value == changes->value)
        return;
    json_append(changes->list, whole(column - changes->column));
    json_append(changes->list, json_integer(value - changes->value));
    *changes = (struct changes){changes->list, column, value};
}

enum {
    SERIES_USED = LAYER_COUNT,
    SERIES_FOUND,
    SERIES_LIMIT = SERIES_FOUND + LIT_FINDINGS
};

static yajl_val series_value(const struct timeline *timeline, const struct track *track,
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

static yajl_val segment_value(const struct drawn_segment *segment) {
    return ROW(whole(segment->bytes),
               ARRAY_OF(piece, segment->pieces,
                        ROW(whole(piece->offset), whole(piece->extent), whole(piece->bytes),
                            whole(piece->blocks), json_integer(piece->line))));
}

static yajl_val scene_value(const struct scene *scene) {
    return OBJECT({"name", text_value(scene->name)}, {"seconds", json_real(scene->seconds)},
                  {"step", number_value(scene->step)},
                  {"shares", ARRAY_OF(share, scene->shares,
                                      ROW(whole(share->call), json_integer(share->line),
                                          whole(share->bytes), whole(share->blocks)))},
                  {"segments", ARRAY_OF(segment, scene->segments, segment_value(segment))},
                  {"segmentsLeftOut", whole(scene->segments_left_out)});
}

static yajl_val track_value(const struct timeline *timeline, const struct track *track) {
    double ceiling = track_ceiling(timeline, track);
    double unit = exp2(ceil(log2(fmax(ceiling / 0x1p17, 1))));
    yajl_val series = json_array();
    for (size_t i = 0; i < SERIES_LIMIT; i++)
        json_append(series, series_value(timeline, track, i, unit));
    return OBJECT({"device", whole(track->device->id)}, {"name", short_text(track->device->name)},
                  {"capacity", number_value(track->device->capacity)},
                  {"ceiling", rounded_value(ceiling)}, {"unit", rounded_value(unit)},
                  {"series", series},
                  {"scenes", ARRAY_OF(scene, track->scenes, scene_value(scene))});
}

// The names of the lanes' cells, each once.
struct names {
    yajl_val list; // null, and then the names
    struct {
        const char *key;
        int64_t value;
    } * indexes;
};

// A failure's name is kept whatever else has to go.
static int64_t name_number(struct names *names, const char *name, enum lane lane) {
    yajl_val text = short_text(name);
    const char *key = YAJL_GET_STRING(text);
    int64_t index = key ? shget(names->indexes, key) : 0;
    if (key && !index && shlen(names->indexes) < MAX_NAMES * (lane == LANE_FAILURES ? 2 : 1)) {
        index = (int64_t)json_length(names->list);
        shput(names->indexes, key, index);
        json_append(names->list, text);
    } else {
        yajl_tree_free(text);
    }
    return index;
}

static yajl_val lane_value(const struct timeline *timeline, enum lane lane, struct names *known) {
    struct changes counts = {.list = json_array()};
    struct changes names = {.list = json_array()};
    struct changes busy = {.list = json_array()};
    for (size_t i = 0; i < timeline->column_count; i++) {
        const struct lane_cell *cell = &timeline->lanes[lane][i];
        change_to(&counts, i, (int64_t)cell->count);
        change_to(&busy, i, cell->is_busy);
        if (cell->count)
            change_to(&names, i, name_number(known, cell->name, lane));
    }
    return OBJECT({"label", json_string(LANE_NAMES[lane])}, {"counts", counts.list},
                  {"names", names.list}, {"busy", busy.list});
}

static yajl_val line_value(const struct source_line *line) {
    yajl_val phases = json_object();
    for (size_t i = 0; i < PHASES_KEPT && line->phases[i].phase; i++)
        json_set(phases, line->phases[i].phase, whole(line->phases[i].bytes));
    return OBJECT({"phases", phases}, {"place", short_place(line->place)},
                  {"findings", whole(line->findings)}, {"blocks", whole(line->blocks)},
                  {"peak", whole(line->peak_bytes)}, {"end", whole(line->end_bytes)},
                  {"holder", short_text(line->holder)},
                  {"kernels", ARRAY_OF(name, line->kernels, short_text(*name))});
}

static yajl_val graph_value(const struct compiled_graph *graph) {
    return OBJECT({"engine", text_value(graph->engine)}, {"name", short_text(graph->name)},
                  {"arguments", short_text(graph->last_arguments)},
                  {"place", short_place(graph->place)}, {"count", whole(graph->count)},
                  {"seconds", json_real(graph->seconds)},
                  {"steps", ROW(number_value(graph->first_step), number_value(graph->last_step))},
                  {"span", ROW(json_real(graph->first_seconds), json_real(graph->last_seconds))});
}

static yajl_val timeline_value(const struct timeline *timeline) {
    struct names names = {.list = ROW(json_null())};
    yajl_val lanes = json_array();
    for (enum lane lane = 0; lane < LANE_LIMIT; lane++)
        json_append(lanes, lane_value(timeline, lane, &names));
    shfree(names.indexes);
    yajl_val finding_layers = json_array();
    yajl_val found_in = json_array();
    for (size_t i = 0; i < LIT_FINDINGS; i++) {
        json_append(finding_layers, whole(timeline->finding_layers[i]));
        json_append(found_in, whole(timeline->found_in[i]));
    }
    return OBJECT(
        {"from", json_real(timeline->from_seconds)}, {"to", json_real(timeline->to_seconds)},
        {"columns", whole(timeline->column_count)}, {"stepsBefore", whole(timeline->steps_before)},
        {"tracks", ARRAY_OF(track, timeline->tracks, track_value(timeline, track))},
        {"lanes", lanes}, {"names", names.list}, {"findingLayers", finding_layers},
        {"foundIn", found_in}, {"lines", ARRAY_OF(line, timeline->lines, line_value(line))},
        {"calls", ARRAY_OF(call, timeline->calls, ROW(whole(call->parent), whole(call->frame)))},
        {"frames", ARRAY_OF(frame, timeline->frames, short_place(*frame))},
        {"graphs", ARRAY_OF(graph, timeline->graphs, graph_value(graph))});
}

static yajl_val names_value(const struct ledger_name *names, size_t count, bool has_colours) {
    yajl_val array = json_array();
    for (size_t i = 0; i < count; i++)
        json_append(array,
                    OBJECT({"key", json_string(names[i].key)},
                           {"label", json_string(names[i].label)},
                           {"colour",
                            text_value(has_colours && i < LAYER_COUNT ? LAYER_COLOURS[i] : NULL)}));
    return array;
}

static void keep_first(yajl_val array, size_t count) {
    while (json_length(array) > count)
        json_remove(array, json_length(array) - 1);
}

yajl_val page_data(const struct report *report, const struct timeline *timeline) {
    yajl_val value = report_summary_value(report);
    yajl_val ranks = json_get(value, "ranks");
    keep_first(json_get(value, "findings"), MAX_FINDINGS);
    keep_first(json_get(value, "pools"), MAX_POOLS);
    for (size_t i = json_length(ranks); i-- > MAX_RANKS;)
        if (!report->ranks[i].difference)
            json_remove(ranks, i);
    return OBJECT({"report", value}, {"ledgerLines", names_value(LINE_NAMES, LINE_LIMIT, true)},
                  {"ledgerParts", names_value(PART_NAMES, PART_LIMIT, false)},
                  {"timeline", timeline ? timeline_value(timeline) : json_null()});
}
