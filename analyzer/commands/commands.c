#include "analyzer/commands/commands.h"

#include <errno.h>
#include <getopt.h>

#include "analyzer/explain.h"
#include "analyzer/render/render.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/escape.h"

int refuse_option(int option, char **argv, struct error *error) {
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *given = optopt && !starts_with(argv[optind - 1], "--") ? letter : argv[optind - 1];
    fail(error, "%s %s. See analyzer %s --help", given,
         option == ':' ? "needs a value" : "is not an option", argv[0]);
    return EXIT_UNUSABLE;
}

static bool print_report(struct input input, bool as_json, struct error *error) {
    struct report report;
    bool is_read = explain(input, &report, error);
    if (is_read)
        (as_json ? render_json : render_text)(&report, stdout);
    report_deinit(&report);
    return is_read;
}

bool print_reports(char **paths, char **logs, bool as_json, struct error *error) {
    if (arrlen(paths) > 1 && as_json)
        return fail(error, "--json takes one trace, and there are %td", arrlen(paths));
    bool are_read = paths || print_report((struct input){NULL, logs}, as_json, error);
    FOR_EACH (path, paths) {
        if (arrlen(paths) > 1) {
            AUTO_FREE char *name = escape_for_terminal(*path);
            printf("%s== %s\n", path == paths ? "" : "\n", name);
        }
        struct error cause;
        if (print_report((struct input){*path, logs}, as_json, &cause))
            continue;
        struct error earlier = are_read ? (struct error){""} : *error;
        are_read = fail(error, "%s%s%s", earlier.message, are_read ? "" : "; ", cause.message);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(error, "cannot write the report: %s", strerror(errno));
    return are_read;
}
