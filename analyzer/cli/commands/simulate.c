#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/cli/simulate/environment.h"
#include "analyzer/cli/simulate/simulator.h"
#include "analyzer/cli/simulate/supervisor.h"
#include "analyzer/cli/simulate/tries.h"
#include "analyzer/diagnose/ending.h"
#include "analyzer/diagnose/simulation/fit_answer.h"
#include "analyzer/output/render.h"

#define DEFAULT_CARD "H100"
// It has the most usual compute capability, and a context of the usual size.
#define CARD_OF_ANY_SIZE "A100-80GB"
#define LEAST_MEMORY MIB
#define MOST_MEMORY (1024 * GIB)
#define MOST_RANKS (1 << 20)

struct options {
    struct simulator_request request;
    const char *output;
    const char *largest;
    struct sandbox sandbox;
    bool as_json;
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
    struct simulator_request *request = &options->request;
    options->as_json |= option == 'j';
    options->sandbox.keeps_all_files |= option == 'n';
    options->sandbox.allows_network |= option == 'N';
    request->runs_whole_loops |= option == 'w';
    request->card = option == 'c' ? optarg : request->card;
    options->output = option == 'o' ? optarg : options->output;
    options->largest = option == 'l' ? optarg : options->largest;
    return option == 'm'   ? take_memory(&request->memory, error)
           : option == 's' ? take_positive("--steps", &request->steps, error)
           : option == 'R' ? take_positive("--ranks", &request->ranks, error)
           : option == 'd' ? take_positive("--devices", &request->devices, error)
           : option == 'r' ? take_count("--rank", &request->rank, error)
           : option == 'k' ? take_folder(&options->sandbox.kept, error)
                           : option != OPTION_REFUSED;
}

static bool read_options(int argc, char **argv, struct options *options, struct error *error) {
    struct simulator_request *request = &options->request;
    for (int option; (option = option_next(&COMMAND_SIMULATE, argc, argv, error)) != OPTIONS_END;)
        if (!take_option(option, options, error))
            return false;
    request->command = argv + optind;
    if (optind == argc)
        return fail(error, "name a command: analyzer simulate --card A100-40GB -- python train.py");
    if (request->card && request->memory)
        return fail(error, "give --card or --memory, not both");
    if (options->largest && options->output)
        return fail(error, "--largest runs the job several times. For a trace, simulate one value");
    if (request->ranks > MOST_RANKS || request->rank >= (request->ranks ?: MOST_RANKS))
        return fail(error, "--rank counts from 0 and must be below --ranks, which is at most %s",
                    as_count(MOST_RANKS).text);
    if (request->devices > MOST_DEVICES)
        return fail(error, "--devices can be at most %d", MOST_DEVICES);
    request->card = request->card ?: request->memory ? CARD_OF_ANY_SIZE : DEFAULT_CARD;
    return true;
}

static bool run_job(struct options *options, struct traced_job *job, struct simulation *simulation,
                    struct error *error) {
    struct texts *texts = &simulation->texts;
    const struct simulator_request *request = &options->request;
    traced_job_set_output(job->folder, "trace-%p.db");
    environment_silence_trackers();
    // It would name the machine's real cards.
    unsetenv("CUDA_VISIBLE_DEVICES");
    if (request->ranks)
        environment_set_rank(request->rank, request->ranks);
    struct sandbox *sandbox = &options->sandbox;
    struct supervision supervision = {.sandbox = sandbox,
                                      .notes_path = text_format(texts, "%s/notes", job->folder),
                                      .steps = request->steps,
                                      .runs_whole_loops = request->runs_whole_loops,
                                      .keeps_stdout = options->as_json};
    return sandbox_init(sandbox, job->folder, supervision.notes_path, texts, error) &&
           simulator_add_command(&sandbox->command, request, simulation, supervision.notes_path,
                                 texts, error) &&
           supervise(&supervision, job, simulation, error);
}

// A process that was killed as it began may have left a trace that cannot be read.
static bool analyze_fullest(char **traces, struct analysis *fullest, struct simulation *simulation,
                            struct error *error) {
    size_t *processes = &simulation->processes;
    FOR_EACH (path, traces) {
        struct analysis each;
        bool has_blocks = analysis_make(&each, (struct input){.trace = *path},
                                        (struct summary_contents){.is_simulation = true}, error) &&
                          each.report.need.peak_allocated > 0;
        if (has_blocks)
            simulation->gap = simulation->gap ?: why_not_whole(each.recording.summary);
        if (has_blocks &&
            (!(*processes)++ || each.report.need.total > fullest->report.need.total)) {
            struct analysis smaller = *fullest;
            *fullest = each;
            each = smaller;
        }
        analysis_deinit(&each);
    }
    if (*processes)
        *error = (struct error){""};
    return *processes;
}

static bool copy_trace(const char *path, FILE *copy, struct error *error) {
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a report that was made has a path
    int trace = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t sent = trace;
    while (sent > 0)
        sent = sendfile(fileno(copy), trace, NULL, GIB);
    bool is_copied = sent == 0 || fail(error, "cannot keep the trace: %s", strerror(errno));
    close(trace);
    return is_copied;
}

// Says through `is_copied` whether `copy` got the trace.
static int answer(const struct options *options, char **traces, struct simulation *simulation,
                  FILE *copy, bool *is_copied, struct error *error) {
    struct analysis analysis = {0};
    meter_start();
    if (!analyze_fullest(traces, &analysis, simulation, error)) {
        if (!*error->message)
            fail(error, "%s", why_no_answer(simulation));
        return EXIT_UNUSABLE;
    }
    *is_copied = copy && copy_trace(analysis.report.path, copy, error);
    analysis.report.path = options->output ?: "";
    answer_fit(&analysis.report, simulation);
    meter_clear();
    (options->as_json ? render_simulation_json : render_simulation_text)(&analysis.report,
                                                                         simulation, stdout);
    analysis_deinit(&analysis);
    return simulation->answer == ANSWER_CANNOT_TELL ? EXIT_UNUSABLE
           : simulation->answer == ANSWER_FITS      ? EXIT_DONE
                                                    : EXIT_FAULT;
}

static int simulate_once(struct options *options, struct error *error) {
    struct simulation simulation = {0};
    struct traced_job job = {0};
    FILE *copy = NULL;
    bool is_copied = false;
    int status = EXIT_UNUSABLE;
    if (simulator_find_cards(&options->request, &simulation, error) &&
        (!options->output || (copy = new_file_create_database(options->output, error))) &&
        traced_job_init(&job, error) && run_job(options, &job, &simulation, error))
        status = answer(options, job.traces, &simulation, copy, &is_copied, error);
    if (copy && !new_file_close(copy, options->output, is_copied, error))
        status = EXIT_UNUSABLE;
    sandbox_deinit(&options->sandbox);
    traced_job_deinit(&job);
    simulation_deinit(&simulation);
    return status;
}

static int simulate_try(void *context, char **command, struct error *error) {
    struct options *options = context;
    options->request.command = command;
    options->as_json = true;
    return simulate_once(options, error);
}

static int find_largest(struct options *options, struct error *error) {
    struct search search = {0};
    struct simulation cards = {0};
    char **command = options->request.command;
    yajl_val best = tries_prepare(&search, options->largest, command, error) &&
                            simulator_find_cards(&options->request, &cards, error)
                        ? tries_run(&search, command, simulate_try, options, error)
                        : NULL;
    if (best && options->as_json) {
        render_largest_json(&search, best, stdout);
    } else if (best) {
        render_largest_text(&search, stdout);
        yajl_tree_free(best);
    }
    enum search_outcome outcome = search_outcome(&search);
    search_deinit(&search);
    simulation_deinit(&cards);
    return outcome == SEARCH_FOUND       ? EXIT_DONE
           : outcome == SEARCH_NONE_FITS ? EXIT_FAULT
                                         : EXIT_UNUSABLE;
}

static int run_simulate(int argc, char **argv, struct error *error) {
    struct options options = {0};
    int status = !read_options(argc, argv, &options, error) ? EXIT_UNUSABLE
                 : options.largest                          ? find_largest(&options, error)
                                                            : simulate_once(&options, error);
    arrfree(options.sandbox.kept);
    return status;
}

const struct command COMMAND_SIMULATE = {
    .name = "simulate",
    .purpose = "say whether a job will fit on a card, with no GPU",
    .usages = LINES("[--card NAME | --memory SIZE] [OPTION]... -- COMMAND..."),
    .about = LINES("The job runs unchanged on a simulated card, which computes nothing, to its own "
                   "end. Loops whose rounds repeat are shortened. The files that it writes are "
                   "thrown away, and it can only read from the network. Ctrl-C gives the answer so "
                   "far.",
                   "The exit status is 0 if it fits, 1 if it does not, and 2 if that cannot be "
                   "told."),
    .options = OPTIONS(
        {.name = "card",
         .key = 'c',
         .value = "NAME",
         .help = "such as A100-40GB or RTX-4090 (" DEFAULT_CARD "); or ./FILE, a calibration"},
        {.name = "memory", .key = 'm', .value = "SIZE", .help = "any card that offers so much"},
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
                      "simulate --card L4 --largest batch -- python train.py --batch-size {batch}",
                      "simulate --card H100 --ranks 64 -- torchrun --nproc-per-node 8 train.py"),
    .run = run_simulate,
    .takes_job = true,
};
