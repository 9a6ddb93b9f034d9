#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/render/render.h"
#include "analyzer/support/containers.h"

#define EXAMPLE "analyzer fit --sizes 128,256 --predict 1024 a.db b.db"
#define LARGEST_SIZE 1e12

struct options {
    double *sizes;
    double size;
    uint64_t limit;
    bool as_json;
};

static bool take_size(const char *text, const char **end, double *size) {
    *size = strtod(text, (char **)end);
    return *size > 1 / LARGEST_SIZE && *size < LARGEST_SIZE;
}

static bool take_sizes(const char *text, double **sizes, struct error *error) {
    for (const char *at = text; *at; at += strspn(at, ", ")) {
        double size;
        if (!take_size(at, &at, &size) || !strchr(", ", *at))
            return fail(error,
                        "--sizes needs a number above 0 for each run, such as 128,256, not \"%s\"",
                        text);
        FOR_EACH (earlier, *sizes)
            if (*earlier == size)
                return fail(error, "--sizes has %g twice. Each run needs another size", size);
        arrput(*sizes, size);
    }
    return true;
}

static bool take_option(int option, char **argv, struct options *options, struct error *error) {
    const char *end;
    switch (option) {
    case 'j':
        return options->as_json = true;
    case 's':
        return take_sizes(optarg, &options->sizes, error);
    case 'p':
        return (take_size(optarg, &end, &options->size) && !*end) ||
               fail(error, "--predict needs one number above 0, not \"%s\"", optarg);
    case 'l':
        return take_bytes("--limit", &options->limit, error) &&
               (options->limit || fail(error, "--limit needs a size above 0"));
    default:
        return refuse_option(option, argv, error);
    }
}

static bool take_options(int argc, char **argv, struct options *options, struct error *error) {
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'},
                                            {"sizes", required_argument, NULL, 's'},
                                            {"predict", required_argument, NULL, 'p'},
                                            {"limit", required_argument, NULL, 'l'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1;)
        if (!take_option(option, argv, options, error))
            return false;
    if (argc - optind < 2)
        return fail(error, "name two runs or more: " EXAMPLE);
    return arrlen(options->sizes) == argc - optind ||
           fail(error, "there are %d runs and %td sizes. Give one for each: " EXAMPLE,
                argc - optind, arrlen(options->sizes));
}

static int run_fit(int argc, char **argv, struct error *error) {
    struct options options = {.size = NAN};
    struct recording *recordings = NULL;
    bool is_done = take_options(argc, argv, &options, error);
    for (int i = optind; i < argc && is_done; i++)
        is_done = read_argument(argv[i], (struct wishes){.has_history = true},
                                arraddnptr(recordings, 1), error);
    struct fit fit = {0};
    is_done = is_done && fit_answer((struct fit_question){options.sizes, recordings, options.size,
                                                          options.limit},
                                    &fit, error);
    if (is_done)
        (options.as_json ? render_fit_json : render_fit_text)(&fit, stdout);
    fit_deinit(&fit);
    FOR_EACH (recording, recordings)
        recording_deinit(recording);
    arrfree(recordings);
    arrfree(options.sizes);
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
