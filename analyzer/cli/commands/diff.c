#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/output/render.h"

#define EXAMPLE "diff trace.db control.db"

static bool take_options(int argc, char **argv, bool *as_json, struct error *error) {
    for (int option; (option = option_next(&COMMAND_DIFF, argc, argv, error)) != OPTIONS_END;
         *as_json = true)
        if (option == OPTION_REFUSED)
            return false;
    return argc - optind == SIDES || fail(error, "name two runs: analyzer " EXAMPLE);
}

static int run_diff(int argc, char **argv, struct error *error) {
    bool as_json = false;
    struct recording recordings[SIDES] = {0};
    bool is_done = take_options(argc, argv, &as_json, error);
    for (int side = 0; side < SIDES && is_done; side++)
        is_done = read_argument(argv[optind + side], (struct summary_contents){0},
                                &recordings[side], error);
    if (is_done) {
        struct diff diff;
        diff_answer((const struct summary *const[]){recordings[0].summary, recordings[1].summary},
                    &diff);
        (as_json ? render_diff_json : render_diff_text)(&diff, stdout);
        diff_deinit(&diff);
    }
    for (int side = 0; side < SIDES; side++)
        recording_deinit(&recordings[side]);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_DIFF = {
    .name = "diff",
    .purpose = "say what differs between a run and its control, by line, kernel and compile",
    .usages = LINES("[--json] A B"),
    .about = LINES("Each is any file that analyzer report reads."),
    .options = OPTIONS(JSON_OPTION),
    .examples = LINES(EXAMPLE),
    .run = run_diff,
};
