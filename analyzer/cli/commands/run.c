#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/reports.h"
#include "analyzer/cli/machine/job.h"
#include "analyzer/cli/machine/no_trace.h"
#include "analyzer/cli/machine/traced_job.h"
#include "schema/clock.h"
#include "schema/old_traces.h"
#include "schema/trace_identity.h"
#include "schema/trace_writer.h"
#include "schema/variables.h"

static bool check_output(const char *path, struct error *error) {
    return !trace_name_is_special(path) ||
           fail(error,
                "the trace cannot go to %s: the report is read from it, so it must be a regular "
                "file. Name one, and delete it afterwards",
                path);
}

// A shell gives such a status too, for a child that a signal killed.
static void note_signal(char **traces, int status) {
    char number[16];
    snprintf(number, sizeof number, "%d", status - EXIT_SIGNAL_BASE);
    if (status <= EXIT_SIGNAL_BASE || status >= EXIT_SIGNAL_BASE + NSIG)
        return;
    FOR_EACH (path, traces) {
        struct error ignored;
        struct trace *trace = trace_open(*path, &ignored);
        bool is_killed = trace && !trace_run_value(trace, RUN_FINISHED) &&
                         !*(trace_run_value(trace, RUN_STOPPED) ?: "") &&
                         kill((pid_t)trace_pid(trace), 0) != 0;
        trace_close(trace);
        struct trace_writer *writer = is_killed ? trace_writer_create(*path, &ignored) : NULL;
        if (writer) {
            trace_writer_set_run(writer, RUN_KILLED, number);
            trace_writer_commit_now(writer, &ignored);
        }
        trace_writer_destroy(writer);
    }
}

// Even if this job never comes to use a card, the name must not answer for an earlier one.
static void begin_run(const char *output) {
    char now[32];
    uint64_t start_ns = clock_read(CLOCK_REALTIME);
    snprintf(now, sizeof now, "%" PRIu64, clock_read(CLOCK_REALTIME_COARSE));
    setenv(VARIABLE_RUN_START, now, true);
    if (!strchr(output, '%'))
        old_trace_set_aside(output, start_ns);
}

static void report_traces(struct traced_job *job, char **command, int status, bool as_json,
                          struct error *error) {
    traced_job_find_traces(job);
    note_signal(job->traces, status);
    // The standard output is the job's own.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    meter_start();
    if (job->traces)
        print_reports(&(struct arguments){.paths = job->traces},
                      (struct report_options){.form = as_json ? FORM_JSON : FORM_TEXT}, error);
    else
        no_trace_explain(command, status, job->was_loaded, error);
}

static int run_job(int argc, char **argv, struct error *error) {
    const char *output = NULL;
    bool as_json = false;
    for (int option; (option = option_next(&COMMAND_RUN, argc, argv, error)) != OPTIONS_END;) {
        if (option == 'o')
            output = optarg;
        else if (option == 'j')
            as_json = true;
        else
            return EXIT_UNUSABLE;
    }
    if (optind == argc) {
        fail(error, "name a command: analyzer run -- python train.py");
        return EXIT_UNUSABLE;
    }
    output = output ?: getenv(VARIABLE_OUTPUT) ?: "";
    if (!check_output(output, error))
        return EXIT_UNUSABLE;
    AUTO_FREE char *folder = get_current_dir_name();
    traced_job_set_output(folder, *output ? output : DEFAULT_OUTPUT);
    begin_run(*output ? output : DEFAULT_OUTPUT);
    struct traced_job job;
    int status = EXIT_UNUSABLE;
    if (traced_job_init(&job, error) && job_run(argv + optind, &status, error))
        report_traces(&job, argv + optind, status, as_json, error);
    traced_job_deinit(&job);
    return status;
}

const struct command COMMAND_RUN = {
    .name = "run",
    .purpose = "record a job, then print its report",
    .usages = LINES("[-o FILE] [--json] -- COMMAND..."),
    .about = LINES("The report goes to stderr. Signals are passed on to the job, and the exit "
                   "status is the job's. An earlier run's trace is kept under another name."),
    .options = OPTIONS(
        OUTPUT_OPTION("where the trace goes (trace.db); %p is the pid, %h the host, %r the rank"),
        JSON_OPTION),
    .examples = LINES("run -- python train.py",
                      "run -o rank-%r.db -- torchrun --nproc-per-node 4 train.py"),
    .run = run_job,
    .takes_job = true,
};
