#include "analyzer/cli/commands/sized_runs.h"

#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/simulate/simulator.h"
#include "analyzer/diagnose/explain.h"

#define LARGEST_SIZE 1e12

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

static bool take_card(uint64_t *limit, struct error *error) {
    struct simulation simulation = {0};
    bool is_known =
        simulator_find_cards(&(struct simulator_request){.card = optarg}, &simulation, error);
    *limit = (uint64_t)simulation.card.offered;
    simulation_deinit(&simulation);
    return is_known;
}

static bool take_option(int option, struct sized_runs *runs, struct error *error) {
    const char *end;
    switch (option) {
    case 'j':
        return runs->as_json = true;
    case 's':
        return take_sizes(optarg, &runs->question.sizes, error);
    case 'p':
        return (take_size(optarg, &end, &runs->question.size) && !*end) ||
               fail(error, "--predict needs one number above 0, not \"%s\"", optarg);
    case 'c':
        return take_card(&runs->question.limit, error);
    case 'l':
        return take_bytes("--limit", &runs->question.limit, error) &&
               (runs->question.limit || fail(error, "--limit needs a size above 0"));
    default:
        return false;
    }
}

static bool check_counts(const struct fit_question *question, int count, bool is_split,
                         const char *example, struct error *error) {
    bool is_plain = is_split && !question->sizes && isnan(question->size);
    if (is_split && (!question->limit || (is_plain && count != 1)))
        return fail(error, "name one trace and a card's memory: analyzer %s", example);
    if (is_plain)
        return true;
    if (is_split && isnan(question->size))
        return fail(error, "with --sizes, say which size to cut for: --predict SIZE");
    if (count < 2)
        return fail(error, "name two runs or more, at different sizes: analyzer %s", example);
    return arrlen(question->sizes) == count ||
           fail(error, "there are %d runs and %td sizes. Give --sizes one for each", count,
                arrlen(question->sizes));
}

bool sized_runs_read(struct sized_runs *runs, const struct command *command, int argc, char **argv,
                     struct error *error) {
    *runs = (struct sized_runs){.question.size = NAN};
    for (int option; (option = option_next(command, argc, argv, error)) != OPTIONS_END;)
        if (!take_option(option, runs, error))
            return false;
    bool is_read = check_counts(&runs->question, argc - optind, command == &COMMAND_SPLIT,
                                *command->examples, error);
    for (int i = optind; i < argc && is_read; i++) {
        struct recording *recording = arraddnptr(runs->recordings, 1);
        is_read = read_argument(argv[i], (struct summary_contents){.has_history = true}, recording,
                                error);
        if (is_read) {
            arrput(runs->question.runs, (struct explained_run){.summary = recording->summary});
            explain(recording->summary, &arrlast(runs->question.runs).report);
        }
    }
    return is_read;
}

void sized_runs_deinit(struct sized_runs *runs) {
    FOR_EACH (run, runs->question.runs)
        report_deinit(&run->report);
    FOR_EACH (recording, runs->recordings)
        recording_deinit(recording);
    arrfree(runs->recordings);
    arrfree(runs->question.runs);
    arrfree(runs->question.sizes);
}
