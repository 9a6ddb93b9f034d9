#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/render/render.h"

#define EXAMPLE "analyzer split trace.db --limit 8GiB"

static bool take_options(int argc, char **argv, uint64_t *limit, bool *as_json,
                         struct error *error) {
    static const struct option OPTIONS[] = {
        {"json", no_argument, NULL, 'j'}, {"limit", required_argument, NULL, 'l'}, {0}};
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1;) {
        if (option == 'j')
            *as_json = true;
        else if (option == 'l' ? !take_bytes("--limit", limit, error)
                               : !refuse_option(option, argv, error))
            return false;
    }
    return (argc - optind == 1 && *limit) ||
           fail(error, "name one trace and a card's memory: " EXAMPLE);
}

static int run_split(int argc, char **argv, struct error *error) {
    uint64_t limit = 0;
    bool as_json = false;
    struct recording recording = {0};
    struct split split = {0};
    bool is_done =
        take_options(argc, argv, &limit, &as_json, error) &&
        read_argument(argv[optind], (struct wishes){.has_history = true}, &recording, error) &&
        split_answer(&recording, limit, &split, error);
    if (is_done)
        (as_json ? render_split_json : render_split_text)(&split, stdout);
    split_deinit(&split);
    recording_deinit(&recording);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SPLIT = {
    "split",
    "say where to cut a PyTorch model so that each card's part fits",
    "usage: analyzer split [--json] --limit BYTES TRACE\n"
    "The trace is of three steps or more of the whole model.\n\n"
    "  --limit BYTES   each card's whole memory\n"
    "  --json          print the answer as JSON\n\n"
    "example: " EXAMPLE "\n",
    run_split,
};
