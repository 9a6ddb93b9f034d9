#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/reports.h"
#include "schema/quantities.h"

// The peak, the failure and the end are always given.
static bool add_moment(const char *text, struct requested_moment **moments, struct error *error) {
    if (strcmp(text, "peak") == 0 || strcmp(text, "failure") == 0 || strcmp(text, "end") == 0)
        return true;
    const char *number = starts_with(text, "step") ? text + 4 + strspn(text + 4, ":= ") : text;
    struct requested_moment moment = {0};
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
    for (int option; (option = option_next(&COMMAND_REPORT, argc, argv, error)) != OPTIONS_END;) {
        enum report_form form = option == 'j'   ? FORM_JSON
                                : option == 'm' ? FORM_MARKDOWN
                                                : FORM_TEXT;
        if (form && options->form && form != options->form)
            return fail(error, "give --json or --markdown, not both");
        options->form = form ?: options->form;
        options->html_path = option == 'H' ? optarg : options->html_path;
        options->markdown_path = option == 'm' ? optarg : options->markdown_path;
        options->is_each |= option == 'e';
        if (option == OPTION_REFUSED ||
            (option == 'a' && !add_moment(optarg, &options->moments, error)))
            return false;
    }
    return optind < argc || fail(error, "name a trace: analyzer report %strace.db",
                                 options->html_path ? "--html out.html " : "");
}

static int run_report(int argc, char **argv, struct error *error) {
    struct report_options options = {0};
    struct arguments arguments = {0};
    bool is_done = take_options(argc, argv, &options, error) &&
                   arguments_read(&arguments, argv + optind, error) &&
                   print_reports(&arguments, options, error);
    arrfree(options.moments);
    arguments_deinit(&arguments);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_REPORT = {
    .name = "report",
    .purpose = "say what grows in a trace, from which line, and what to change",
    .usages = LINES("[--json | --markdown] [--html FILE] [--at MOMENT]... [--each] INPUT..."),
    .about = LINES(
        "An input is a trace; a PyTorch snapshot or profile, an Nsight Systems export or an "
        "nvidia-smi log; or a job's log, with compiles or an out-of-memory message in it. It may "
        "be packed, and - is standard input. A job's logs are laid beside its trace. A folder, "
        "summaries, or the traces of a job's ranks give one report for them all."),
    .options = OPTIONS(
        JSON_OPTION,
        {.name = "markdown",
         .key = 'm',
         .value = "FILE",
         .help = "print it for a bug thread, with a chart",
         .ending = ".md"},
        {.name = "html",
         .key = 'H',
         .value = "FILE",
         .help = "also write a page with the timeline, which works offline"},
        {.name = "at",
         .key = 'a',
         .value = "MOMENT",
         .help = "also give the ledger at a time (2.5s, 10min) or as a step begins (step:40)"},
        {.name = "each", .key = 'e', .help = "give each trace a report of its own"}),
    .examples = LINES("report trace.db", "report --html report.html trace.db", "report traces/",
                      "report trace.db train.log"),
    .run = run_report,
};
