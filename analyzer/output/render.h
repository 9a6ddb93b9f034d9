// The forms in which each answer is written.
#pragma once

#include <stdio.h>

#include "analyzer/base/json.h"
#include "analyzer/diagnose/compare/check.h"
#include "analyzer/diagnose/compare/diff.h"
#include "analyzer/output/paragraphs.h"
#include "analyzer/predict/fit.h"
#include "analyzer/predict/largest.h"
#include "analyzer/predict/split.h"
#include "analyzer/report/simulation.h"
#include "analyzer/report/timeline/timeline.h"

void render_text(const struct report *report, FILE *out);
void render_json(const struct report *report, FILE *out);
// For these two, the timeline may be NULL.
void render_markdown(const struct report *report, const struct timeline *timeline, FILE *out);
// `more`, if not NULL, has further members for the page's report, and is used up.
void render_html(const struct report *report, const struct timeline *timeline, yajl_val more,
                 FILE *out);

// The columns that each form needs its timeline to have. Text takes a margin from its width.
#define HTML_COLUMNS 8192
#define SVG_COLUMNS 720
#define MARKDOWN_COLUMNS 72
#define TIMELINE_MARGIN 10

// From Paul Tol's schemes, which colour-blind readers can tell apart.
static const char *const LAYER_COLOURS[LAYER_COUNT] = {
    [LINE_POOL_IN_USE] = "#4477aa",     [LINE_POOL_CACHED] = "#88ccee",
    [LINE_DIRECT] = "#44aa99",          [LINE_ROUNDING] = "#bbccee",
    [LINE_LIBRARIES] = "#117733",       [LINE_GRAPHS] = "#aa4499",
    [LINE_MODULES] = "#999933",         [LINE_CONTEXT] = "#ddcc77",
    [LINE_OTHER_PROCESSES] = "#882255", [LINE_UNEXPLAINED] = "#bbbbbb"};

void render_timeline_text(const struct report *report, const struct timeline *timeline,
                          struct style style, FILE *out);
void render_timeline_svg(const struct report *report, const struct timeline *timeline, FILE *out);
// Only its charts and lanes.
void print_timeline(struct page *page, const struct report *report,
                    const struct timeline *timeline);

enum job_state {
    JOB_RUNNING,
    JOB_ENDED,
    JOB_KILLED,
    JOB_UNRECORDED, // its trace has stopped, and it may be running
};

void render_status_text(const struct report *report, enum job_state state, FILE *out);
void render_status_json(const struct report *report, enum job_state state, FILE *out);

void render_simulation_text(const struct report *report, const struct simulation *simulation,
                            FILE *out);
yajl_val simulation_value(const struct report *report, const struct simulation *simulation);
// As each is tried; and then the one to take, with those that were not run.
void render_try_text(const struct change_advice *change, bool is_first, FILE *out);
void render_changes_text(const struct report *report, FILE *out);

void render_largest_text(const struct search *search, FILE *out);
yajl_val largest_value(const struct search *search);

void render_fit_text(const struct fit *fit, FILE *out);
void render_fit_json(const struct fit *fit, FILE *out);

void render_split_text(const struct split *split, FILE *out);
void render_split_json(const struct split *split, FILE *out);

void render_diff_text(const struct diff *diff, FILE *out);
void render_diff_json(const struct diff *diff, FILE *out);

void render_check_text(const struct check *check, FILE *out);
void render_check_json(const struct check *check, FILE *out);
