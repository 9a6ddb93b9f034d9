#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/common/new_file.h"

#define EXAMPLE "import snapshot.pickle -o saved.db"

static bool take_options(int argc, char **argv, const char **path, struct error *error) {
    for (int option; (option = option_next(&COMMAND_IMPORT, argc, argv, error)) != OPTIONS_END;
         *path = optarg)
        if (option == OPTION_REFUSED)
            return false;
    return argc - optind == 1 || fail(error, "name one file: analyzer " EXAMPLE);
}

static bool save(struct input input, const char *path, struct error *error) {
    FILE *file = new_file_create_database(path, error);
    return file && new_file_close(file, path, input_save(input, path, error), error);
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
    .name = "import",
    .purpose = "save another tool's recording as a trace",
    .usages = LINES("[-o FILE] INPUT"),
    .about = LINES("Every command reads these files as they are; a trace is smaller, and quicker "
                   "to read again."),
    .options = OPTIONS(OUTPUT_OPTION("the new trace (trace.db)")),
    .examples = LINES(EXAMPLE),
    .run = run_import,
};
