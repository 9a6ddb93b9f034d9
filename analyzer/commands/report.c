#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyzer/commands/commands.h"
#include "analyzer/import/input.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/text.h"
#include "schema/trace_identity.h"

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

static int run_report(int argc, char **argv, struct error *error) {
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool as_json = false;
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1; as_json = true)
        if (option != 'j')
            return refuse_option(option, argv, error);

    char **paths = NULL;
    char **logs = NULL;
    struct texts texts = {0};
    bool is_done = optind < argc || fail(error, "name a trace: analyzer report trace.db");
    for (int i = optind; i < argc && is_done; i++) {
        struct stat status;
        if (stat(argv[i], &status) == 0 && S_ISDIR(status.st_mode))
            is_done = add_folder(argv[i], &paths, &texts, error);
        else if (input_is_log(argv[i]))
            arrput(logs, argv[i]);
        else
            arrput(paths, argv[i]);
    }
    is_done = is_done && print_reports(paths, logs, as_json, error);
    arrfree(logs);
    arrfree(paths);
    texts_deinit(&texts);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_REPORT = {
    "report",
    "say what grows in a trace, from which line, and what to change",
    "usage: analyzer report [--json] INPUT...\n"
    "An input is a trace, a folder of traces, or a compile log of MindSpore, PyTorch or JAX.\n"
    "Each trace gets its own report. Logs are laid beside it, or reported on by themselves.\n\n"
    "  --json   print the report of one trace as JSON\n\n"
    "example: analyzer report trace.db train.log\n",
    run_report,
};
