#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/render/render.h"

#define EXAMPLE "analyzer diff leaky.db control.db"

static bool take_options(int argc, char **argv, bool *as_json, struct error *error) {
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'}, {0}};
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1; *as_json = true)
        if (option != 'j')
            return refuse_option(option, argv, error);
    return argc - optind == SIDES || fail(error, "name two runs: " EXAMPLE);
}

static int run_diff(int argc, char **argv, struct error *error) {
    bool as_json = false;
    struct recording recordings[SIDES] = {0};
    bool is_done = take_options(argc, argv, &as_json, error);
    for (int side = 0; side < SIDES && is_done; side++)
        is_done = read_argument(argv[optind + side], (struct wishes){0}, &recordings[side], error);
    if (is_done) {
        struct diff diff;
        diff_answer(recordings, &diff);
        (as_json ? render_diff_json : render_diff_text)(&diff, stdout);
        diff_deinit(&diff);
    }
    for (int side = 0; side < SIDES; side++)
        recording_deinit(&recordings[side]);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_DIFF = {
    "diff",
    "say what differs between a run and its control, by line, kernel and compile",
    "usage: analyzer diff [--json] A B\n"
    "Each is any file that analyzer report reads.\n\n"
    "  --json   print the answer as JSON\n\n"
    "example: " EXAMPLE "\n",
    run_diff,
};
