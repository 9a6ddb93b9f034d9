#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/commands/new_file.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/escape.h"

#define EXAMPLE "analyzer import snapshot.pickle -o trace.db"

static bool take_options(int argc, char **argv, const char **path, struct error *error) {
    static const struct option OPTIONS[] = {{"output", required_argument, NULL, 'o'}, {0}};
    for (int option; (option = getopt_long(argc, argv, ":o:", OPTIONS, NULL)) != -1; *path = optarg)
        if (option != 'o')
            return refuse_option(option, argv, error);
    return argc - optind == 1 || fail(error, "name one file: " EXAMPLE);
}

static bool save(struct input input, const char *path, struct error *error) {
    FILE *file = new_file_create(path, error);
    if (!file)
        return false;
    struct trace *trace = input_open(input, error);
    bool is_saved = new_file_close(file, path, trace && trace_save(trace, path, error), error);
    trace_close(trace);
    return is_saved;
}

static int run_import(int argc, char **argv, struct error *error) {
    const char *path = "trace.db";
    if (!take_options(argc, argv, &path, error))
        return EXIT_UNUSABLE;
    struct input input = input_of_argument(argv[optind]);
    bool is_saved = save(input, path, error);
    arrfree(input.logs);
    AUTO_FREE char *name = escape_for_terminal(path);
    if (is_saved)
        printf("Saved as %s.\n", name);
    return is_saved ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_IMPORT = {
    "import",
    "save another tool's recording as a trace",
    "usage: analyzer import [-o FILE] INPUT\n"
    "Every command reads these files as they are; a trace is smaller, and quicker to read "
    "again.\n\n"
    "  -o FILE   the new trace (trace.db)\n\n"
    "example: " EXAMPLE "\n",
    run_import,
};
