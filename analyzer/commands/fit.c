#include "analyzer/commands/sized_runs.h"
#include "analyzer/render/render.h"

#define EXAMPLE "analyzer fit --sizes 128,256 --predict 1024 a.db b.db"

static int run_fit(int argc, char **argv, struct error *error) {
    struct sized_runs runs;
    struct fit fit = {0};
    bool is_done = sized_runs_read(&runs, argc, argv, false, EXAMPLE, error) &&
                   fit_answer(runs.question, &fit, error);
    if (is_done)
        (runs.as_json ? render_fit_json : render_fit_text)(&fit, stdout);
    fit_deinit(&fit);
    sized_runs_deinit(&runs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_FIT = {
    "fit",
    "predict the peak at another size, and the largest size that fits",
    "usage: analyzer fit [--json] --sizes A,B... [--predict SIZE] [--limit BYTES] TRACE...\n"
    "Record three steps of one program at two sizes or more: of a batch, an image's side or a\n"
    "sequence. Nothing else may differ between the runs.\n\n"
    "  --sizes A,B...   each run's size, in the order of the traces\n"
    "  --predict SIZE   the size to give the peak for\n"
    "  --limit BYTES    a card's whole memory, to find the largest size that fits on it\n"
    "  --json           print the answer as JSON\n\n"
    "example: " EXAMPLE "\n",
    run_fit,
};
