#include "analyzer/cli/common/reports.h"

#include <errno.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/common/gather.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/diagnose/compare/merge_ranks.h"
#include "analyzer/output/json/summary_file.h"
#include "analyzer/output/render.h"

struct view page_view(struct view view) {
    view.columns = HTML_COLUMNS;
    view.has_details = true;
    return view;
}

bool write_page(const char *path, const struct summary *run, const struct report *report,
                struct view view, yajl_val more, struct error *error) {
    struct timeline timeline = {0};
    view = page_view(view);
    FILE *file = !run || timeline_make(&timeline, run, report, view, error)
                     ? new_file_replace(path, ".html", error)
                     : NULL;
    if (file)
        render_html(report, run ? &timeline : NULL, more, file);
    else
        yajl_tree_free(more);
    timeline_deinit(&timeline);
    return file && new_file_close(file, path, true, error);
}

static bool write_markdown(const char *path, const struct summary *run, const struct report *report,
                           struct error *error) {
    struct timeline timeline = {0};
    struct view view = {.device = ALL_DEVICES, .columns = MARKDOWN_COLUMNS};
    FILE *file = !run || timeline_make(&timeline, run, report, view, error)
                     ? new_file_replace(path, ".md", error)
                     : NULL;
    if (file)
        render_markdown(report, run ? &timeline : NULL, file);
    timeline_deinit(&timeline);
    return file && new_file_close(file, path, true, error);
}

// The summary, which may be NULL, is for the timeline.
static bool show(const struct report *report, const struct summary *run,
                 struct report_options options, struct error *error) {
    if (options.html_path && !write_page(options.html_path, run, report,
                                         (struct view){.device = ALL_DEVICES}, NULL, error))
        return false;
    if (options.form == FORM_MARKDOWN)
        return write_markdown(options.markdown_path, run, report, error);
    if (strcmp(options.html_path ?: "", "-") != 0)
        (options.form == FORM_JSON ? render_json : render_text)(report, stdout);
    return true;
}

static struct view view_for(struct report_options options) {
    struct view view = {.device = ALL_DEVICES,
                        .columns = options.form == FORM_MARKDOWN ? MARKDOWN_COLUMNS : 0};
    return options.html_path ? page_view(view) : view;
}

static bool report_on_one(struct input input, struct report_options options, struct error *error) {
    struct analysis analysis;
    struct summary_contents contents = {.moments = options.moments,
                                        .shows_job_data =
                                            options.form == FORM_TEXT && !options.html_path,
                                        .view = view_for(options)};
    bool is_done = analysis_make(&analysis, input, contents, error) &&
                   show(&analysis.report, analysis.recording.summary, options, error);
    analysis_deinit(&analysis);
    return is_done;
}

static bool is_given(const struct arguments *arguments, const char *path) {
    FOR_EACH (given, arguments->paths)
        if (strcmp(*given, path) == 0)
            return true;
    return false;
}

// The timeline is that of the rank that is worst off, if its trace was among the inputs: a path
// that only a summary names is not ours to open.
static bool show_gathered(const struct report *report, const struct arguments *arguments,
                          struct report_options options, struct error *error) {
    if ((!options.html_path && options.form != FORM_MARKDOWN) || !is_given(arguments, report->path))
        return show(report, NULL, options, error);
    struct recording recording;
    bool is_done =
        recording_read(&recording, (struct input){report->path, arguments->logs},
                       (struct engine_options){.contents.view = view_for(options)}, error) &&
        show(report, recording.summary, options, error);
    recording_deinit(&recording);
    return is_done;
}

// Files that are named one by one, with no ranks in them, may be of different runs.
static bool are_one_job(const struct report *reports, const struct arguments *arguments,
                        struct report_options options) {
    bool has_ranks = true;
    FOR_EACH (report, reports)
        has_ranks &= report->rank != UNKNOWN;
    return arrlen(reports) > 1 && !options.is_each &&
           (has_ranks || arguments->has_folder || options.form != FORM_TEXT || options.html_path ||
            summary_file_is(*arguments->paths));
}

static bool report_on_many(const struct arguments *arguments, struct report_options options,
                           struct error *error) {
    struct report *reports = NULL;
    bool are_read = gather_reports(
        (struct gathering){arguments->paths, arguments->logs, options.moments}, &reports, error);
    bool are_shown = true;
    if (are_one_job(reports, arguments, options)) {
        struct report merged;
        merge_reports(reports, &merged);
        are_shown = show_gathered(&merged, arguments, options, error);
        report_deinit(&merged);
    } else {
        FOR_EACH (report, reports) {
            AUTO_FREE char *name = escape_for_terminal(report->path);
            if (options.form == FORM_TEXT)
                printf("%s== %s\n", report == reports ? "" : "\n", name);
            are_shown &= show_gathered(report, arguments, options, error);
        }
    }
    reports_destroy(reports);
    return are_read && are_shown;
}

bool print_reports(const struct arguments *arguments, struct report_options options,
                   struct error *error) {
    char **paths = arguments->paths;
    bool is_one = !paths || (arrlen(paths) == 1 && !summary_file_is(*paths));
    if (!is_one && options.is_each && (options.form != FORM_TEXT || options.html_path))
        return fail(error, "--each prints text only. For another form, name one trace");
    bool is_done = is_one ? report_on_one((struct input){paths ? *paths : NULL, arguments->logs},
                                          options, error)
                          : report_on_many(arguments, options, error);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(error, "cannot write the report: %s", strerror(errno));
    return is_done;
}
