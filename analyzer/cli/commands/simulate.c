#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/cli/common/reports.h"
#include "analyzer/cli/simulate/answer.h"
#include "analyzer/cli/simulate/changes.h"
#include "analyzer/cli/simulate/like.h"
#include "analyzer/cli/simulate/search.h"
#include "analyzer/diagnose/simulation/agreement.h"
#include "analyzer/diagnose/simulation/fit_answer.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/json/report_reader.h"
#include "analyzer/output/render.h"

#define DEFAULT_CARD "H100"
#define MOST_RANKS (1 << 20)

struct options {
    struct simulate_options run;
    const char *largest;
    const char *like;
    const char *html;
    bool skips_changes;
    bool downloads;
    struct analysis recorded; // for --like
    char **environment;       // as it was before the first run; an stb_ds array
};

static bool take_positive(const char *option, uint64_t *count, struct error *error) {
    return take_count(option, count, error) &&
           (*count || fail(error, "%s must be 1 or more", option));
}

static bool take_memory(uint64_t *bytes, struct error *error) {
    return take_bytes("--memory", bytes, error) &&
           ((*bytes >= LEAST_MEMORY && *bytes <= MOST_MEMORY) ||
            fail(error, "--memory must be from 1MiB to 1024GiB, with its unit"));
}

static bool take_folder(const char ***folders, struct error *error) {
    struct stat status;
    arrput(*folders, optarg);
    return (stat(optarg, &status) == 0 && S_ISDIR(status.st_mode)) ||
           fail(error, "--keep %s: there is no such folder. Create it first", optarg);
}

static bool take_option(int option, struct options *options, struct error *error) {
    struct simulator_request *request = &options->run.request;
    options->run.as_json |= option == 'j';
    options->run.sandbox.keeps_all_files |= option == 'n';
    options->run.sandbox.allows_network |= option == 'N';
    request->runs_whole_loops |= option == 'w';
    request->card = option == 'c' ? optarg : request->card;
    options->run.output = option == 'o' ? optarg : options->run.output;
    options->skips_changes |= option == 'C';
    options->downloads |= option == 'D';
    options->like = option == 'L' ? optarg : options->like;
    options->html = option == 'H' ? optarg : options->html;
    options->largest = option == 'l' ? optarg : options->largest;
    return option == 'm'   ? take_memory(&request->memory, error)
           : option == 's' ? take_positive("--steps", &request->steps, error)
           : option == 'R' ? take_positive("--ranks", &request->ranks, error)
           : option == 'd' ? take_positive("--devices", &request->devices, error)
           : option == 'r' ? take_count("--rank", &request->rank, error)
           : option == 'k' ? take_folder(&options->run.sandbox.kept, error)
                           : option != OPTION_REFUSED;
}

static bool read_options(int argc, char **argv, struct options *options, struct error *error) {
    struct simulator_request *request = &options->run.request;
    for (int option; (option = option_next(&COMMAND_SIMULATE, argc, argv, error)) != OPTIONS_END;)
        if (!take_option(option, options, error))
            return false;
    request->command = argv + optind;
    if (optind == argc)
        return fail(error, "name a command: analyzer simulate --card A100-40GB -- python train.py");
    if (!!request->card + !!request->memory + !!options->like > 1)
        return fail(error, "give only one of --card, --memory and --like");
    request->makes_up_weights = !options->downloads && !options->run.sandbox.keeps_all_files;
    if (options->largest && options->run.output)
        return fail(error, "--largest runs the job several times. For a trace, simulate one value");
    if (request->ranks > MOST_RANKS || request->rank >= (request->ranks ?: MOST_RANKS))
        return fail(error, "--rank counts from 0 and must be below --ranks, which is at most %s",
                    as_count(MOST_RANKS).text);
    if (request->devices > MOST_DEVICES)
        return fail(error, "--devices can be at most %d", MOST_DEVICES);
    request->card = request->card ?: request->memory ? CARD_OF_ANY_SIZE : DEFAULT_CARD;
    return true;
}

static int simulate_try(void *context, const struct try *try, size_t slot, struct error *error) {
    const struct options *options = context;
    struct simulate_options own = options->run;
    own.request.command = try->command ?: own.request.command;
    own.request.changes = try->changes;
    own.request.ranks = try->ranks ?: own.request.ranks;
    own.output = NULL;
    own.slot = slot;
    own.as_json = true;
    environ = options->environment;
    struct simulated_run run;
    int status = EXIT_UNUSABLE;
    if (simulated_run_make(&run, &own, error)) {
        write_json(simulation_value(&run.analysis.report, &run.simulation), stdout);
        status = exit_status_of(&run.simulation);
    }
    simulated_run_deinit(&run);
    return status;
}

static bool has_effects(const struct options *options) {
    return options->run.sandbox.keeps_all_files || options->run.sandbox.allows_network;
}

// Runs that really write, or that meet at one port, go one after another.
static struct runner runner_for(struct options *options) {
    return (struct runner){simulate_try, options, options->run.sandbox.kept || has_effects(options),
                           false};
}

// `more` is used up.
static void write_answer_page(const char *path, const struct summary *run,
                              const struct report *report, yajl_val more, struct error *error) {
    if (path)
        write_page(path, run, report, (struct view){.device = ALL_DEVICES}, more, error);
    else
        yajl_tree_free(more);
}

static yajl_val card_for_page(int64_t offered) {
    return OBJECT({"simulation", OBJECT({"offered", number_value(offered)})});
}

static void try_changes(struct options *options, struct simulated_run *run) {
    struct report *report = &run->analysis.report;
    struct runner runner = runner_for(options);
    if (has_effects(options) && report->changes && !options->skips_changes)
        report->changes->untried =
            "each run would really write, with --no-sandbox or --allow-network";
    else if (!options->skips_changes && run->simulation.ending != ENDING_INTERRUPTED)
        changes_try(report, &run->simulation, &runner, options->run.as_json ? NULL : stdout);
    if (!options->run.as_json)
        render_changes_text(report, stdout);
}

// Where the largest shapes were assumed, "does not fit" must hold with the smallest too.
static void try_least_case(struct options *options, struct simulated_run *run) {
    if (run->simulation.answer != ANSWER_DOES_NOT_FIT ||
        !run->simulation.notes.of_kind[NOTE_WORST_CASE] ||
        run->simulation.ending == ENDING_INTERRUPTED || has_effects(options))
        return;
    struct runner runner = runner_for(options);
    struct try try = {.changes = "least_case"};
    tries_run(&runner, &try, 1);
    if (try.status == EXIT_DONE)
        answer_both_ends(&run->analysis.report, &run->simulation,
                         answer_figure(try.answer, "need", "total"));
    try_deinit(&try);
}

static int simulate_once(struct options *options, struct error *error) {
    struct simulated_run run;
    const struct report *report = &run.analysis.report;
    if (!simulated_run_make(&run, &options->run, error)) {
        simulated_run_deinit(&run);
        return EXIT_UNUSABLE;
    }
    try_least_case(options, &run);
    if (options->like)
        agreement_add(options->recorded.recording.summary, &options->recorded.report,
                      run.analysis.recording.summary, report, &run.simulation);
    if (!options->run.as_json)
        render_simulation_text(report, &run.simulation, stdout);
    fflush(stdout);
    if (run.simulation.answer == ANSWER_DOES_NOT_FIT)
        try_changes(options, &run);
    if (options->run.as_json)
        write_json(simulation_value(report, &run.simulation), stdout);
    write_answer_page(options->html, NULL, report, card_for_page(run.simulation.card.offered),
                      error);
    int status = *error->message ? EXIT_UNUSABLE : exit_status_of(&run.simulation);
    simulated_run_deinit(&run);
    return status;
}

static void print_largest(const struct options *options, const struct search *search, yajl_val best,
                          struct error *error) {
    struct report report;
    if (options->html && report_from_value(best, &report, error)) {
        yajl_val more = card_for_page(search->offered);
        json_set(more, "largest", largest_value(search));
        write_answer_page(options->html, NULL, &report, more, error);
        report_deinit(&report);
    }
    if (options->run.as_json) {
        json_set(best, "largest", largest_value(search));
        write_json(best, stdout);
    } else {
        render_largest_text(search, stdout);
        yajl_tree_free(best);
    }
}

static int find_largest(struct options *options, struct error *error) {
    struct search search = {0};
    struct simulation cards = {0};
    struct runner runner = runner_for(options);
    char **command = options->run.request.command;
    yajl_val best = search_init(&search, options->largest, command, error) &&
                            simulator_find_cards(&options->run.request, &cards, error)
                        ? search_run(&search, command, &runner, error)
                        : NULL;
    if (best)
        print_largest(options, &search, best, error);
    enum search_outcome outcome = *error->message ? SEARCH_UNFINISHED : search_outcome(&search);
    search_deinit(&search);
    simulation_deinit(&cards);
    return outcome == SEARCH_FOUND       ? EXIT_DONE
           : outcome == SEARCH_NONE_FITS ? EXIT_FAULT
                                         : EXIT_UNUSABLE;
}

static int run_simulate(int argc, char **argv, struct error *error) {
    struct options options = {0};
    bool is_ready =
        read_options(argc, argv, &options, error) &&
        (!options.like || like_read(options.like, &options.recorded, &options.run.request, error));
    for (char **variable = environ; *variable; variable++)
        arrput(options.environment, *variable);
    arrput(options.environment, NULL);
    int status = !is_ready         ? EXIT_UNUSABLE
                 : options.largest ? find_largest(&options, error)
                                   : simulate_once(&options, error);
    analysis_deinit(&options.recorded);
    arrfree(options.environment);
    arrfree(options.run.sandbox.kept);
    return status;
}

const struct command COMMAND_SIMULATE = {
    .name = "simulate",
    .purpose = "say whether a job will fit on a card, with no GPU",
    .usages = LINES("[--card NAME | --memory SIZE | --like TRACE] [OPTION]... -- COMMAND..."),
    .about =
        LINES("The job runs unchanged on a simulated card, which computes nothing, to its own "
              "end. Loops whose rounds repeat are shortened. The files that it writes are "
              "thrown away, and it can only read from the network. Ctrl-C gives the answer so "
              "far.",
              "A job that does not fit is run again with each promising change, until one fits.",
              "The exit status is 0 if it fits, 1 if it does not, and 2 if that cannot be "
              "told."),
    .options = OPTIONS(
        {.name = "card",
         .key = 'c',
         .value = "NAME",
         .help = "such as A100-40GB or RTX-4090 (" DEFAULT_CARD "); or ./FILE, a calibration"},
        {.name = "memory", .key = 'm', .value = "SIZE", .help = "any card that offers so much"},
        {.name = "like",
         .key = 'L',
         .value = "TRACE",
         .help = "the card that this was recorded on; and compare the two runs"},
        {.name = "no-changes",
         .key = 'C',
         .help = "if the job does not fit, do not run it again with changes"},
        {.name = "download",
         .key = 'D',
         .help = "really download the weights of a model that is not in the cache"},
        {.name = "html", .key = 'H', .value = "FILE", .help = "also write the answer as a page"},
        {.name = "steps",
         .key = 's',
         .value = "N",
         .help = "answer for so many optimizer steps, and not for the whole job"},
        {.name = "largest",
         .key = 'l',
         .value = "NAME",
         .help = "find the largest {NAME} in the command that fits; or NAME=LOW..HIGH"},
        {.name = "whole-loops", .key = 'w', .help = "run every round of every loop"},
        {.name = "ranks", .key = 'R', .value = "N", .help = "run as one rank of so many"},
        {.name = "rank", .key = 'r', .value = "R", .help = "which one (0)"},
        {.name = "devices",
         .key = 'd',
         .value = "N",
         .help = "how many cards the job sees, where that is not the number of ranks"},
        {.name = "keep",
         .key = 'k',
         .value = "FOLDER",
         .help = "let the job really write there, as for a dataset that it downloads"},
        {.name = "no-sandbox",
         .key = 'n',
         .help = "let the job really write everywhere, made-up checkpoints too"},
        {.name = "allow-network",
         .key = 'N',
         .help = "let the job reach databases, buckets and all else, and really write to them"},
        OUTPUT_OPTION("keep the trace there"),
        {.name = "json",
         .key = 'j',
         .help = "print the answer as JSON, and the job's output on stderr"}),
    .examples = LINES("simulate --card A100-40GB -- python train.py",
                      "simulate --card L4 -- vllm serve Qwen/Qwen3-8B --max-model-len 8192",
                      "simulate --card L4 --largest batch -- python train.py --batch-size {batch}",
                      "simulate --card H100 --ranks 64 -- torchrun --nproc-per-node 8 train.py"),
    .run = run_simulate,
    .takes_job = true,
};
