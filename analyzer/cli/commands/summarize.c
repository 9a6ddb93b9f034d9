#include "analyzer/base/containers.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/common/gather.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/output/json/summary_file.h"
#include "schema/file_names.h"

#define DEFAULT_NAME "summary-%h.json"

// What could be read is kept, even where some could not.
static bool summarize_into(const char *path, const struct arguments *arguments,
                           struct error *error) {
    struct report *reports = NULL;
    bool are_read = gather_reports((struct gathering){arguments->paths, arguments->logs, NULL},
                                   &reports, error);
    FILE *file = !reports                 ? NULL
                 : strcmp(path, "-") == 0 ? stdout
                 : summary_file_is(path)  ? new_file_replace(path, "", error)
                                          : new_file_create(path, error);
    if (file)
        summary_file_write(reports, file);
    reports_destroy(reports);
    return file && new_file_close(file, path, true, error) && are_read;
}

static int run_summarize(int argc, char **argv, struct error *error) {
    const char *pattern = DEFAULT_NAME;
    for (int option; (option = option_next(&COMMAND_SUMMARIZE, argc, argv, error)) != OPTIONS_END;
         pattern = optarg)
        if (option == OPTION_REFUSED)
            return EXIT_UNUSABLE;
    char path[PATH_MAX];
    struct arguments arguments;
    bool is_done =
        arguments_read(&arguments, argv + optind, error) &&
        (arguments.paths || fail(error, "name the traces: analyzer summarize traces/")) &&
        (file_name_expand(pattern, path, sizeof path) ||
         fail(error, "the name for -o is too long")) &&
        summarize_into(path, &arguments, error);
    arguments_deinit(&arguments);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SUMMARIZE = {
    .name = "summarize",
    .purpose = "reduce a node's traces to a small file, which report merges with other nodes'",
    .usages = LINES("[-o FILE] INPUT..."),
    .about =
        LINES("Run it once on each node, under the job's own launcher. Then give the summaries, "
              "or their folder, to analyzer report."),
    .options = OPTIONS(
        OUTPUT_OPTION("the summary (" DEFAULT_NAME "); %h is the host, %r the rank, %p the pid")),
    .examples = LINES("summarize -o summary-%h.json traces/"),
    .run = run_summarize,
};
