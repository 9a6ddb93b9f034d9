#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/input/files/scratch_file.h"
#include "analyzer/output/export/exports.h"
#include "analyzer/output/export/redact.h"

#define EXAMPLE "export trace.db --format perfetto -o trace.json"
#define FORMAT_NAMES "perfetto, snapshot, folded, csv, sqlite or trace"

static const struct format {
    const char *name;
    const char *other_name;
    const char *ending;
    // One or the other.
    bool (*write)(struct input input, FILE *out, struct error *error);
    bool (*save)(struct input input, const char *path, struct error *error);
    bool is_text;
} FORMATS[] = {
    {"perfetto", "chrome", ".json", export_perfetto, NULL, true},
    {"snapshot", "pickle", ".pickle", export_snapshot, NULL, false},
    {"folded", "flamegraph", ".folded", export_folded, NULL, true},
    {"csv", "csv", ".csv", export_csv, NULL, true},
    {"sqlite", "sqlite3", ".sqlite", NULL, export_sqlite, false},
    {"trace", "db", ".db", NULL, input_save, false},
};

struct options {
    const char *name;
    const char *path;
    bool redacts;
};

static bool take_options(int argc, char **argv, struct options *options, struct error *error) {
    for (int option; (option = option_next(&COMMAND_EXPORT, argc, argv, error)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return false;
        if (option == 'r')
            options->redacts = true;
        else
            *(option == 'f' ? &options->name : &options->path) = optarg;
    }
    options->path = options->path && strcmp(options->path, "-") != 0 ? options->path : NULL;
    return argc - optind == 1 || fail(error, "name one input: analyzer " EXAMPLE);
}

static const struct format *choose_format(struct options options, struct error *error) {
    for (const struct format *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++)
        if (options.name
                ? !strcmp(options.name, format->name) || !strcmp(options.name, format->other_name)
                : options.path && ends_with(options.path, format->ending))
            return format;
    if (options.name)
        fail(error, "--format needs " FORMAT_NAMES ", not \"%s\"", options.name);
    else
        fail(error, "say which --format: " FORMAT_NAMES);
    return NULL;
}

static bool write_out(const struct format *format, struct input input, const char *path,
                      struct error *error) {
    if (!path && (!format->write || (!format->is_text && isatty(STDOUT_FILENO))))
        return fail(error, "the %s format is not text. Name a file with -o", format->name);
    if (!path)
        return format->write(input, stdout, error);
    FILE *file = (format->write ? new_file_create : new_file_create_database)(path, error);
    return file && new_file_close(file, path,
                                  format->write ? format->write(input, file, error)
                                                : format->save(input, path, error),
                                  error);
}

static bool write_redacted(const struct format *format, struct input input, const char *path,
                           struct error *error) {
    char copy[PATH_MAX];
    int file = scratch_file_create(copy, error);
    if (file < 0)
        return false;
    close(file);
    bool is_written = redact_into(input, copy, error) &&
                      write_out(format, (struct input){copy, NULL}, path, error);
    unlink(copy);
    return is_written;
}

static int run_export(int argc, char **argv, struct error *error) {
    struct options options = {0};
    const struct format *format =
        take_options(argc, argv, &options, error) ? choose_format(options, error) : NULL;
    if (!format)
        return EXIT_UNUSABLE;
    struct input input = input_of_argument(argv[optind]);
    bool is_written =
        (options.redacts ? write_redacted : write_out)(format, input, options.path, error);
    arrfree(input.logs);
    return is_written ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_EXPORT = {
    .name = "export",
    .purpose = "write a run for Perfetto, PyTorch's viewer, a flame graph, a spreadsheet or SQLite",
    .usages = LINES("[--format FORMAT] [--redact] [-o FILE] INPUT"),
    .about =
        LINES("The formats, each with the ending that stands for it:",
              "  perfetto (.json)     memory, kernels, ranges and compiles, for ui.perfetto.dev",
              "  snapshot (.pickle)   for pytorch.org/memory_viz",
              "  folded (.folded)     the bytes of each stack at the peak, for a flame graph",
              "  csv (.csv)           a row for each event",
              "  sqlite (.sqlite)     the tables of analyzer sql, as plain ones",
              "  trace (.db)          a trace, which is of use with --redact"),
    .options = OPTIONS(
        {.name = "format",
         .key = 'f',
         .value = "FORMAT",
         .help = "without it, the ending of FILE decides",
         .has_letter = true},
        {.name = "redact",
         .key = 'r',
         .help = "leave out folders, source text, the job's data, the host and the command"},
        OUTPUT_OPTION("a new file, in place of standard output")),
    .examples = LINES(EXAMPLE, "export --redact trace.db -o shared.db"),
    .run = run_export,
};
