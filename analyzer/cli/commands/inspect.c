#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/machine/running_jobs.h"
#include "analyzer/diagnose/last_holders.h"
#include "analyzer/output/render.h"
#include "schema/quantities.h"

// The job is known to be running, so its trace is meant to be open.
static void correct_notices(struct report *report, uint32_t outcome) {
    for (ptrdiff_t i = arrlen(report->notices); i-- > 0;)
        if (starts_with(report->notices[i], NOT_CLOSED))
            arrdel(report->notices, i);
    if (outcome == INSPECTION_NO_PYTHON)
        arrput(report->notices, "The job has no Python framework whose variables could be named.");
    if (outcome == INSPECTION_GIL_BUSY)
        arrput(report->notices, "One long call has kept Python's GIL, so any holders here are from "
                                "an earlier scan.");
}

static bool show(const struct running_job *job, bool as_json, struct error *error) {
    struct analysis analysis;
    bool is_read = analysis_make(&analysis, (struct input){job->path, NULL},
                                 (struct summary_contents){.shows_job_data = !as_json}, error);
    if (is_read) {
        last_holders_add(analysis.recording.summary, &analysis.report);
        correct_notices(&analysis.report, job->page->outcome);
        (as_json ? render_json : render_text)(&analysis.report, stdout);
    }
    analysis_deinit(&analysis);
    return is_read;
}

static bool inspect(struct running_job *jobs, bool as_json, struct error *error) {
    if (as_json && arrlen(jobs) > 1)
        return fail(error,
                    "%td processes below that one are being recorded. For --json, name one, "
                    "such as %d",
                    arrlen(jobs), jobs->pid);
    FOR_EACH (job, jobs)
        running_job_ask(job);
    bool are_shown = true;
    FOR_EACH (job, jobs) {
        if (arrlen(jobs) > 1)
            printf("%s== process %d\n", job == jobs ? "" : "\n", job->pid);
        are_shown &= running_job_wait(job, error) && show(job, as_json, error);
    }
    return are_shown;
}

static int run_inspect(int argc, char **argv, struct error *error) {
    bool as_json = false;
    for (int option; (option = option_next(&COMMAND_INSPECT, argc, argv, error)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return EXIT_UNUSABLE;
        as_json = true;
    }
    uint64_t pid;
    if (argc - optind != 1 || !parse_count(argv[optind], &pid) || !pid || pid > INT32_MAX) {
        fail(error, "name one process, by its number: analyzer inspect 4242");
        return EXIT_UNUSABLE;
    }
    struct running_job *jobs = NULL;
    bool is_done = running_jobs_find((pid_t)pid, &jobs, error) && inspect(jobs, as_json, error);
    running_jobs_destroy(jobs);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_INSPECT = {
    .name = "inspect",
    .purpose = "ask a running job which variables hold its memory now",
    .usages = LINES("[--json] PID"),
    .about =
        LINES("The job must be yours, and being recorded. It is sent no signal. For a launcher, "
              "such as torchrun or analyzer run, each recorded process below it is asked."),
    .options = OPTIONS(JSON_OPTION),
    .examples = LINES("inspect 4242"),
    .run = run_inspect,
};
