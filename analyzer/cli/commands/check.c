#include "analyzer/base/containers.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/common/gather.h"
#include "analyzer/output/render.h"

#define EXAMPLE "check --max-peak 20GiB --warmup 10 trace.db"

#define USUAL_TOLERANCE 0.05

static bool take_limit(bool (*take)(const char *, uint64_t *, struct error *), const char *option,
                       double *limit, struct error *error) {
    uint64_t value = 0;
    bool is_taken = take(option, &value, error);
    *limit = (double)value;
    return is_taken;
}

static bool take_tolerance(double *share, struct error *error) {
    char *end;
    *share = strtod(optarg, &end) / 100;
    return (end > optarg && (!*end || strcmp(end, "%") == 0) && *share >= 0 && isfinite(*share)) ||
           fail(error, "--tolerance needs a percentage, such as 5, not \"%s\"", optarg);
}

static bool read_baseline(char *path, struct report **reports, struct error *error) {
    char **paths = NULL;
    arrput(paths, path);
    bool is_read = gather_reports((struct gathering){.paths = paths}, reports, error);
    arrfree(paths);
    return is_read &&
           (arrlen(*reports) == 1 ||
            fail(error, "the baseline, %s, has %td runs in it. Give one", path, arrlen(*reports)));
}

static bool take_option(int option, struct limits *limits, struct error *error) {
    switch (option) {
    case 'g':
        return take_limit(take_bytes, "--max-growth", &limits->growth_bytes, error);
    case 'p':
        return take_limit(take_bytes, "--max-peak", &limits->peak_bytes, error);
    case 'r':
        return take_limit(take_bytes, "--max-reserved", &limits->reserved_bytes, error);
    case 't':
        return take_limit(take_bytes, "--max-total", &limits->total_bytes, error);
    case 'T':
        return take_tolerance(&limits->tolerance, error);
    case 'c':
        return take_limit(take_count, "--max-compiles", &limits->compiles, error);
    case 'w':
        return take_limit(take_count, "--warmup", &limits->warmup_steps, error);
    case 's':
        return limits->is_strict = true;
    default:
        return false;
    }
}

static bool take_options(int argc, char **argv, struct limits *limits, bool *as_json,
                         char **baseline, struct error *error) {
    for (int option; (option = option_next(&COMMAND_CHECK, argc, argv, error)) != OPTIONS_END;) {
        if (option == 'j')
            *as_json = true;
        else if (option == 'b')
            *baseline = optarg;
        else if (!take_option(option, limits, error))
            return false;
    }
    return optind < argc || fail(error, "name a trace: analyzer " EXAMPLE);
}

static int check_one(char *path, struct limits limits, bool as_json, struct error *error) {
    struct recording recording;
    struct check check = {0};
    bool is_done = read_argument(path, (struct summary_contents){0}, &recording, error) &&
                   check_answer(recording.summary, limits, &check, error);
    if (is_done)
        (as_json ? render_check_json : render_check_text)(&check, stdout);
    int status = !is_done ? EXIT_UNUSABLE : check.has_passed ? EXIT_DONE : EXIT_FAULT;
    check_deinit(&check);
    recording_deinit(&recording);
    return status;
}

static int run_check(int argc, char **argv, struct error *error) {
    struct limits limits = {NAN, NAN, NAN, NAN, NAN, NAN, NULL, NAN, false};
    char *baseline = NULL;
    struct report *baselines = NULL;
    bool as_json = false;
    char **paths = NULL;
    struct texts texts = {0};
    bool is_taken = take_options(argc, argv, &limits, &as_json, &baseline, error);
    if (is_taken && !baseline && !isnan(limits.tolerance))
        is_taken = fail(error, "--tolerance needs a --baseline");
    is_taken = is_taken && (!baseline || read_baseline(baseline, &baselines, error));
    limits.baseline = baselines;
    limits.tolerance = isnan(limits.tolerance) ? USUAL_TOLERANCE : limits.tolerance;
    for (int i = optind; i < argc && is_taken; i++)
        is_taken = add_inputs(argv[i], &paths, &texts, error);
    if (is_taken && as_json && arrlen(paths) > 1)
        is_taken = fail(error, "--json takes one trace, and there are %td", arrlen(paths));
    int status = is_taken ? EXIT_DONE : EXIT_UNUSABLE;
    for (ptrdiff_t i = 0; i < arrlen(paths) && status != EXIT_UNUSABLE; i++) {
        int own = check_one(paths[i], limits, as_json, error);
        status = MAX(status, own);
    }
    reports_destroy(baselines);
    arrfree(paths);
    texts_deinit(&texts);
    return status;
}

const struct command COMMAND_CHECK = {
    .name = "check",
    .purpose = "fail if a run grew, ran out of memory, kept compiling or passed a limit",
    .usages = LINES("[OPTION]... INPUT..."),
    .about = LINES(
        "An input is anything that analyzer report reads. The exit status is 1 if one fails."),
    .options =
        OPTIONS({.name = "max-growth",
                 .key = 'g',
                 .value = "BYTES",
                 .help = "allow this much a step (0), or with no steps, a second"},
                {.name = "max-peak",
                 .key = 'p',
                 .value = "BYTES",
                 .help = "allow this much to be allocated at once"},
                {.name = "max-reserved",
                 .key = 'r',
                 .value = "BYTES",
                 .help = "allow this much to be reserved at once"},
                {.name = "max-total",
                 .key = 't',
                 .value = "BYTES",
                 .help = "allow the job this much of a card, with its context"},
                {.name = "baseline",
                 .key = 'b',
                 .value = "FILE",
                 .help = "hold those three peaks to the ones of this trace or summary"},
                {.name = "tolerance",
                 .key = 'T',
                 .value = "PERCENT",
                 .help = "allow this much over the baseline's (5)"},
                {.name = "max-compiles",
                 .key = 'c',
                 .value = "N",
                 .help = "allow this many compiles after warm-up (0, if --warmup is given)"},
                {.name = "warmup",
                 .key = 'w',
                 .value = "STEPS",
                 .help = "where warm-up ends (a fifth of the steps)"},
                {.name = "strict",
                 .key = 's',
                 .help = "fail too if the run is too short, or lacks too much, to be judged"},
                JSON_OPTION),
    .examples = LINES(EXAMPLE),
    .run = run_check,
};
