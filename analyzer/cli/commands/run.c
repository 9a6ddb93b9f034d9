#include <unistd.h>

#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/reports.h"
#include "analyzer/cli/machine/job.h"
#include "analyzer/cli/machine/no_trace.h"
#include "analyzer/cli/machine/traced_job.h"
#include "schema/trace_identity.h"
#include "schema/variables.h"

static bool check_output(const char *path, struct error *error) {
    return !trace_name_is_special(path) ||
           fail(error,
                "the trace cannot go to %s: the report is read from it, so it must be a regular "
                "file. Name one, and delete it afterwards",
                path);
}

static void report_traces(struct traced_job *job, char **command, int status, bool as_json,
                          struct error *error) {
    traced_job_find_traces(job);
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
    .about = LINES("Signals are passed on to the job, and the exit status is the job's."),
    .options = OPTIONS(
        OUTPUT_OPTION("where the trace goes (trace.db); %p is the pid, %h the host, %r the rank"),
        JSON_OPTION),
    .examples = LINES("run -- python train.py",
                      "run -o rank-%r.db -- torchrun --nproc-per-node 4 train.py"),
    .run = run_job,
    .takes_job = true,
};
