#include "analyzer/commands/sized_runs.h"
#include "analyzer/render/render.h"

#define EXAMPLE "analyzer split trace.db --limit 8GiB"

static int run_split(int argc, char **argv, struct error *error) {
    struct sized_runs runs;
    struct split split = {0};
    bool is_done = sized_runs_read(&runs, argc, argv, true, EXAMPLE, error) &&
                   split_answer(runs.question, &split, error);
    if (is_done)
        (runs.as_json ? render_split_json : render_split_text)(&split, stdout);
    split_deinit(&split);
    sized_runs_deinit(&runs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_SPLIT = {
    "split",
    "say where to cut a PyTorch model so that each card's part fits",
    "usage: analyzer split [--json] --limit BYTES TRACE\n"
    "       analyzer split [--json] --limit BYTES --sizes A,B... --predict SIZE TRACE...\n"
    "A trace is of three steps or more of the whole model. For a size that no one card can run,\n"
    "give runs at smaller ones, as for analyzer fit.\n\n"
    "  --limit BYTES   each card's whole memory\n"
    "  --json          print the answer as JSON\n\n"
    "example: " EXAMPLE "\n",
    run_split,
};
