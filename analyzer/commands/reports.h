// Prints the report on some inputs: one for a recording, or one for all the ranks of a job.
#pragma once

#include "analyzer/commands/arguments.h"
#include "analyzer/timeline/timeline.h"

enum report_form {
    FORM_TEXT,
    FORM_JSON,
    FORM_MARKDOWN
};

struct report_options {
    enum report_form form;
    const char *markdown_path;     // NULL for standard output
    const char *html_path;         // NULL for no page
    struct wished_moment *moments; // an stb_ds array
    bool is_each;
};

// A trace that cannot be read does not stop the rest.
bool print_reports(const struct arguments *arguments, struct report_options options,
                   struct error *error);

// The view's columns are chosen here. With no recording, the page has no timeline.
bool write_page(const char *path, struct recording *recording, const struct report *report,
                struct view view, struct error *error);
