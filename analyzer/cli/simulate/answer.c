#include "analyzer/cli/simulate/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/cli/simulate/environment.h"
#include "analyzer/cli/simulate/offers.h"
#include "analyzer/cli/simulate/supervisor.h"
#include "analyzer/diagnose/evidence/ending.h"
#include "analyzer/diagnose/simulation/fit_answer.h"

static bool run_job(const struct simulate_options *options, struct sandbox *sandbox,
                    struct traced_job *job, struct simulation *simulation, struct error *error) {
    struct texts *texts = &simulation->texts;
    const struct simulator_request *request = &options->request;
    traced_job_set_output(job->folder, "trace-%p.db");
    environment_silence_trackers();
    // It would name the machine's real cards.
    unsetenv("CUDA_VISIBLE_DEVICES");
    if (request->ranks)
        environment_set_rank(request->rank, request->ranks, options->slot);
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
static bool analyze_fullest(const struct simulate_options *options, char **traces,
                            struct analysis *fullest, struct simulation *simulation,
                            struct error *error) {
    size_t *processes = &simulation->processes;
    int64_t pinned = 0;
    FOR_EACH (path, traces) {
        struct analysis each;
        bool has_blocks = analysis_make(&each, (struct input){.trace = *path},
                                        (struct summary_contents){
                                            .is_simulation = true,
                                            .least_overhead = options->request.least_overhead},
                                        error) &&
                          each.report.need.peak_allocated > 0;
        if (has_blocks) {
            simulation->gap = simulation->gap ?: why_not_whole(each.recording.summary);
            simulation->host_bytes =
                MAX(simulation->host_bytes, (int64_t)each.recording.summary->peak_host_bytes);
            simulation->managed_bytes =
                MAX(simulation->managed_bytes, (int64_t)each.recording.summary->peak_managed_bytes);
            pinned += MAX(each.report.memory.peak_pinned, 0);
        }
        if (has_blocks &&
            (!(*processes)++ || each.report.need.total > fullest->report.need.total)) {
            struct analysis smaller = *fullest;
            *fullest = each;
            each = smaller;
        }
        analysis_deinit(&each);
    }
    simulation->host_bytes += pinned;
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

static bool analyze(struct simulated_run *run, const struct simulate_options *options,
                    struct error *error) {
    meter_start();
    bool has_answer =
        analyze_fullest(options, run->job.traces, &run->analysis, &run->simulation, error);
    if (has_answer)
        answer_fit(&run->analysis.report, &run->simulation);
    else if (!*error->message)
        fail(error, "%s", why_no_answer(&run->simulation));
    if (run->simulation.serving.server) {
        arrfree(run->analysis.report.changes);
        run->analysis.report.changes =
            offers_as_changes(&run->simulation.notes, &run->analysis.report.texts);
    }
    meter_clear();
    return has_answer;
}

// If only the trace cannot be kept, there is an answer as well as an error.
bool simulated_run_make(struct simulated_run *run, const struct simulate_options *options,
                        struct error *error) {
    *run = (struct simulated_run){.sandbox = options->sandbox, .simulation.agrees = UNKNOWN};
    FILE *copy = NULL;
    bool has_answer =
        simulator_find_cards(&options->request, &run->simulation, error) &&
        (!options->output || (copy = new_file_create_database(options->output, error))) &&
        traced_job_init(&run->job, error) &&
        run_job(options, &run->sandbox, &run->job, &run->simulation, error) &&
        analyze(run, options, error);
    if (copy)
        new_file_close(copy, options->output,
                       has_answer && copy_trace(run->analysis.report.path, copy, error), error);
    run->analysis.report.path = options->output ?: "";
    return has_answer;
}

void simulated_run_deinit(struct simulated_run *run) {
    analysis_deinit(&run->analysis);
    sandbox_deinit(&run->sandbox);
    traced_job_deinit(&run->job);
    simulation_deinit(&run->simulation);
}

int exit_status_of(const struct simulation *simulation) {
    return simulation->answer == ANSWER_CANNOT_TELL ? EXIT_UNUSABLE
           : simulation->answer == ANSWER_FITS      ? EXIT_DONE
                                                    : EXIT_FAULT;
}
