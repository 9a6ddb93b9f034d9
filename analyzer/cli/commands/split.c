#include "analyzer/cli/commands/sized_runs.h"
#include "analyzer/output/render.h"

static int run_split(int argc, char **argv, struct error *error) {
    struct sized_runs runs;
    struct split split = {0};
    bool is_done = sized_runs_read(&runs, &COMMAND_SPLIT, argc, argv, error) &&
                   split_answer(runs.question, &split, error);
    if (is_done)
        (runs.as_json ? render_split_json : render_split_text)(&split, stdout);
    split_deinit(&split);
    sized_runs_deinit(&runs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SPLIT = {
    .name = "split",
    .purpose = "say where to cut a PyTorch model so that each card's part fits",
    .usages = LINES("[--json] --limit BYTES TRACE",
                    "[--json] --limit BYTES --sizes A,B... --predict SIZE TRACE..."),
    .about = LINES("A trace is of three steps or more of the whole model. For a size that no one "
                   "card can run, give runs at smaller ones, as for analyzer fit."),
    .options = SIZED_RUNS_OPTIONS("each card's whole memory"),
    .examples = LINES("split trace.db --limit 8GiB"),
    .run = run_split,
};
