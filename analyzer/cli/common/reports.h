// Prints the report on some inputs: one for a recording, or one for all the ranks of a job.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/report/timeline/timeline.h"

enum report_form {
    FORM_TEXT,
    FORM_JSON,
    FORM_MARKDOWN
};

struct report_options {
    enum report_form form;
    const char *markdown_path;        // NULL for standard output
    const char *html_path;            // NULL for no page
    struct requested_moment *moments; // an stb_ds array
    bool is_each;
};

// A trace that cannot be read does not stop the rest.
bool print_reports(const struct arguments *arguments, struct report_options options,
                   struct error *error);

// The view with the columns and details that a page needs.
struct view page_view(struct view view);

// With no summary, the page has no timeline. `more` is as for render_html.
bool write_page(const char *path, const struct summary *run, const struct report *report,
                struct view view, yajl_val more, struct error *error);
