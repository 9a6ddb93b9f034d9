// A run as a picture: its time cut into a fixed number of columns, so that its size does not follow
// the run's length. A column keeps its highest moment and counts its events, so thinning hides
// neither a peak nor a failure. Renderers draw it and decide nothing.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The first this many of the report's findings can be lit up.
#define LIT_FINDINGS 8
#define PHASES_KEPT 6
#define NO_LINE (-1)

struct column {
    double layers[LAYER_COUNT]; // when most was allocated; NAN if unknown
    double used;                // the most at any moment
    uint64_t tick;              // of the first of those
    uint64_t found[LIT_FINDINGS];
};

struct lane_cell {
    uint64_t count;
    const char *name; // of the last; NULL if it has none
    bool is_busy;     // with one that ends in a later column
};

struct phase_share {
    const char *phase;
    uint64_t bytes;
};

// A line of the user's that made blocks.
struct source_line {
    struct place place;
    uint32_t findings; // a bit each
    uint64_t blocks;
    uint64_t peak_bytes;
    uint64_t end_bytes;
    struct phase_share phases[PHASES_KEPT]; // of `peak_bytes`; they end at one with no name
    const char **kernels;
    const char *holder;
};

// A call in the tree that all moments share. Node 0 is its root.
struct call {
    uint32_t parent;
    uint32_t frame; // in `frames`
};

struct call_share {
    uint32_t call;
    int32_t line;
    uint64_t bytes;
    uint64_t blocks;
};

// One block, or a row of small ones under the line of the largest.
struct piece {
    uint64_t offset;
    uint64_t extent;
    uint64_t bytes;
    uint64_t blocks;
    int32_t line;
};

struct drawn_segment {
    uint64_t bytes;
    struct piece *pieces;
};

// What was alive on a device at one moment.
struct scene {
    const char *name; // "peak", "failure", "end", or NULL
    double seconds;
    int64_t step;
    struct call_share *shares;
    struct drawn_segment *segments;
    uint64_t segments_left_out;
};

struct track {
    const struct device_summary *device;
    struct column *columns;
    struct scene *scenes; // in order of time
};

struct compiled_graph {
    const char *engine;
    const char *name;
    const char *last_arguments;
    struct place place;
    uint64_t count;
    double seconds;
    int64_t first_step;
    int64_t last_step;
    double first_seconds;
    double last_seconds;
};

// Arrays are stb_ds's, but for `columns` and `lanes`. It refers to the report that it was made for.
struct timeline {
    double from_seconds;
    double to_seconds;
    size_t column_count;
    struct track *tracks;
    struct lane_cell *lanes[LANE_LIMIT];
    uint64_t steps_before;
    // For each finding, the layers that are its memory, a bit each; 0 if that is its lines' blocks.
    uint32_t finding_layers[LIT_FINDINGS];
    uint32_t found_in[LIT_FINDINGS]; // the layers that its lines' blocks are part of

    // Only with `has_details`.
    struct source_line *lines;
    struct call *calls;
    struct place *frames;
    struct compiled_graph *graphs;
    struct texts texts;
};

// The summary was made with this view, or with one that differs only in having more. The caller
// deinitializes the timeline whether or not this succeeds.
bool timeline_make(struct timeline *timeline, const struct summary *run,
                   const struct report *report, struct view view, struct error *error);
void timeline_deinit(struct timeline *timeline);

// The top of a column's layers, or what NVML showed if that is more.
double column_top(const struct column *column);
// Takes the first finding's bytes out of the layers that hold them, and returns them: it is drawn
// at the bottom, where its growth is plainest.
double column_take_lit(const struct timeline *timeline, struct column *column);
// Where a chart's axis should end: at the card's capacity, unless that would flatten the run.
double track_ceiling(const struct timeline *timeline, const struct track *track);
