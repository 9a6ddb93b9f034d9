#include <getopt.h>

#include "analyzer/commands/commands.h"
#include "analyzer/import/input.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/quantities.h"
#include "analyzer/support/text.h"

// The peak, the failure and the end are always given.
static bool add_moment(const char *text, struct wished_moment **moments, struct error *error) {
    if (strcmp(text, "peak") == 0 || strcmp(text, "failure") == 0 || strcmp(text, "end") == 0)
        return true;
    const char *number = starts_with(text, "step") ? text + 4 + strspn(text + 4, ":= ") : text;
    struct wished_moment moment = {0};
    moment.is_step = parse_count(number, &moment.step);
    if (moment.is_step ? !moment.step : !parse_duration(text, &moment.time_ns))
        return fail(error,
                    "--at needs a time such as 2.5s, or a step from 1 such as step:40, not \"%s\"",
                    text);
    arrput(*moments, moment);
    return true;
}

static bool take_options(int argc, char **argv, struct report_options *options,
                         struct error *error) {
    static const struct option OPTIONS[] = {
        {"json", no_argument, NULL, 'j'}, {"at", required_argument, NULL, 'a'}, {0}};
    for (int option; (option = getopt_long(argc, argv, ":", OPTIONS, NULL)) != -1;) {
        if (option == 'j')
            options->as_json = true;
        else if (option == 'a' ? !add_moment(optarg, &options->moments, error)
                               : !refuse_option(option, argv, error))
            return false;
    }
    return optind < argc || fail(error, "name a trace: analyzer report trace.db");
}

static int run_report(int argc, char **argv, struct error *error) {
    struct report_options options = {0};
    char **paths = NULL;
    char **logs = NULL;
    struct texts texts = {0};
    bool is_done = take_options(argc, argv, &options, error);
    for (int i = optind; i < argc && is_done; i++)
        is_done = add_inputs(argv[i], !is_folder(argv[i]) && input_is_log(argv[i]) ? &logs : &paths,
                             &texts, error);
    is_done = is_done && print_reports(paths, logs, options, error);
    arrfree(options.moments);
    arrfree(logs);
    arrfree(paths);
    texts_deinit(&texts);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_REPORT = {
    "report",
    "say what grows in a trace, from which line, and what to change",
    "usage: analyzer report [--json] [--at MOMENT]... INPUT...\n"
    "An input is a trace or a folder of them; a PyTorch snapshot or profile, an Nsight Systems\n"
    "export or an nvidia-smi log; or a job's log, with compiles or an out-of-memory message in "
    "it.\n"
    "It may be packed, and - is standard input. Each recording gets its own report. A job's logs\n"
    "are laid beside it, or reported on by themselves.\n\n"
    "  --json        print the report of one trace as JSON\n"
    "  --at MOMENT   also give the ledger at a time (2.5s, 10min) or as a step begins (step:40)\n\n"
    "example: analyzer report trace.db train.log\n",
    run_report,
};
