#include "analyzer/commands/commands.h"

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <sys/stat.h>

#include "analyzer/explain.h"
#include "analyzer/render/render.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/escape.h"
#include "analyzer/support/quantities.h"
#include "schema/trace_identity.h"

bool refuse_option(int option, char **argv, struct error *error) {
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *given = optopt && !starts_with(argv[optind - 1], "--") ? letter : argv[optind - 1];
    return fail(error, "%s %s. See analyzer %s --help", given,
                option == ':' ? "needs a value" : "is not an option", argv[0]);
}

bool take_bytes(const char *option, uint64_t *bytes, struct error *error) {
    return parse_bytes(optarg, bytes) ||
           fail(error, "%s needs a size such as 24GiB or 512MiB, not \"%s\"", option, optarg);
}

bool take_count(const char *option, uint64_t *count, struct error *error) {
    return parse_count(optarg, count) ||
           fail(error, "%s needs a whole number, not \"%s\"", option, optarg);
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// A file is a trace by its content; one that is only named like a trace is taken too, so that what
// is wrong with it gets said.
static bool add_folder(const char *folder, char ***paths, struct texts *texts,
                       struct error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return fail(error, "cannot read %s: %s", folder, strerror(errno));
    ptrdiff_t before = arrlen(*paths);
    for (int i = 0; i < count; i++) {
        const char *path = text_format(texts, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/",
                                       entries[i]->d_name);
        struct error ignored;
        if (ends_with(path, ".db") || trace_check_identity(path, &ignored))
            arrput(*paths, (char *)path);
        free(entries[i]);
    }
    free(entries);
    return arrlen(*paths) > before || fail(error, "the folder %s has no traces", folder);
}

bool add_inputs(char *argument, char ***paths, struct texts *texts, struct error *error) {
    if (is_folder(argument))
        return add_folder(argument, paths, texts, error);
    arrput(*paths, argument);
    return true;
}

struct input input_of_argument(char *path) {
    struct input input = {.trace = !is_folder(path) && input_is_log(path) ? NULL : path};
    if (!input.trace)
        arrput(input.logs, path);
    return input;
}

bool read_argument(char *path, struct wishes wishes, struct recording *recording,
                   struct error *error) {
    struct input input = input_of_argument(path);
    bool is_read = recording_read(recording, input, wishes, error);
    arrfree(input.logs);
    return is_read;
}

static bool print_report(struct input input, struct report_options options, struct error *error) {
    struct report report;
    bool is_read = explain(input, options.moments, &report, error);
    if (is_read)
        (options.as_json ? render_json : render_text)(&report, stdout);
    report_deinit(&report);
    return is_read;
}

bool print_reports(char **paths, char **logs, struct report_options options, struct error *error) {
    if (arrlen(paths) > 1 && options.as_json)
        return fail(error, "--json takes one trace, and there are %td", arrlen(paths));
    bool are_read = paths || print_report((struct input){NULL, logs}, options, error);
    FOR_EACH (path, paths) {
        if (arrlen(paths) > 1) {
            AUTO_FREE char *name = escape_for_terminal(*path);
            printf("%s== %s\n", path == paths ? "" : "\n", name);
        }
        struct error cause;
        if (print_report((struct input){*path, logs}, options, &cause))
            continue;
        struct error earlier = are_read ? (struct error){""} : *error;
        are_read = fail(error, "%s%s%s", earlier.message, are_read ? "" : "; ", cause.message);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(error, "cannot write the report: %s", strerror(errno));
    return are_read;
}
