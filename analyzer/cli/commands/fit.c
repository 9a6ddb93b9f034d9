#include "analyzer/cli/commands/sized_runs.h"
#include "analyzer/output/render.h"

static int run_fit(int argc, char **argv, struct error *error) {
    struct sized_runs runs;
    struct fit fit = {0};
    bool is_done = sized_runs_read(&runs, &COMMAND_FIT, argc, argv, error) &&
                   fit_answer(runs.question, &fit, error);
    if (is_done)
        (runs.as_json ? render_fit_json : render_fit_text)(&fit, stdout);
    fit_deinit(&fit);
    sized_runs_deinit(&runs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_FIT = {
    .name = "fit",
    .purpose = "predict the peak at another size, and the largest size that fits",
    .usages =
        LINES("[--json] --sizes A,B... [--predict SIZE] [--limit BYTES | --card NAME] TRACE..."),
    .about = LINES("Record three steps of one program at two sizes or more: of a batch, an image's "
                   "side or a sequence. Nothing else may differ between the runs."),
    .options =
        SIZED_RUNS_OPTIONS("a card's whole memory, to find the largest size that fits on it"),
    .examples = LINES("fit --sizes 128,256 --predict 1024 a.db b.db",
                      "fit --sizes 128,256 --limit 24GiB a.db b.db"),
    .run = run_fit,
};
