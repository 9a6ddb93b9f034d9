#include "analyzer/cli/metrics/monitor.h"

#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/common/arguments.h"
#include "analyzer/cli/common/job_state.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/output/metrics.h"
#include "schema/clock.h"

// So that a long trace holds up neither the others nor a scrape.
#define TURN_NS (200 * NS_PER_MS)

struct followed_trace {
    char *path;
    struct recording recording;
    struct report report;
    struct error error;
    struct stat file; // as it was when last read
    bool has_report;
    bool is_behind;
    bool is_running;
};

static void destroy(struct followed_trace *trace) {
    report_deinit(&trace->report);
    recording_deinit(&trace->recording);
    free(trace->path);
    free(trace);
}

void monitor_deinit(struct monitor *monitor) {
    FOR_EACH (trace, monitor->traces)
        destroy(*trace);
    arrfree(monitor->traces);
}

static struct followed_trace *take(struct followed_trace **traces, const char *path) {
    FOR_EACH (each, traces) {
        struct followed_trace *trace = *each;
        if (trace && strcmp(trace->path, path) == 0) {
            *each = NULL;
            return trace;
        }
    }
    struct followed_trace *trace = zeroed_array(1, sizeof *trace);
    trace->path = strdup(path);
    return trace;
}

static bool is_listed(char **paths, char **path) {
    for (char **earlier = paths; earlier < path; earlier++)
        if (strcmp(*earlier, *path) == 0)
            return true;
    return false;
}

static void list_traces(struct monitor *monitor) {
    struct texts texts = {0};
    char **paths = NULL;
    for (char **input = monitor->inputs; *input; input++)
        add_inputs(*input, &paths, &texts, &(struct error){0});
    struct followed_trace **earlier = monitor->traces;
    monitor->traces = NULL;
    FOR_EACH (path, paths)
        if (!is_listed(paths, path))
            arrput(monitor->traces, take(earlier, *path));
    FOR_EACH (gone, earlier)
        if (*gone)
            destroy(*gone);
    arrfree(earlier);
    arrfree(paths);
    texts_deinit(&texts);
}

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool read_on(struct followed_trace *trace) {
    if (!trace->recording.summary && input_is_log(trace->path))
        return read_argument(trace->path, (struct summary_contents){0}, &trace->recording,
                             &trace->error);
    return recording_follow(&trace->recording, trace->path, (struct engine_options){0}, TURN_NS,
                            &trace->is_behind, &trace->error);
}

// A job that has ended keeps its report, and gives up its engine.
static void update(struct followed_trace *trace) {
    struct stat file = {0};
    stat(trace->path, &file);
    if (trace->has_report && !trace->is_running && !trace->is_behind &&
        is_unchanged(&file, &trace->file))
        return;
    trace->file = file;
    bool is_read = read_on(trace);
    trace->is_behind &= is_read;
    if (trace->is_behind)
        return;
    report_deinit(&trace->report);
    trace->report = (struct report){0};
    if ((trace->has_report = is_read))
        explain(trace->recording.summary, &trace->report);
    trace->is_running =
        is_read && job_state_of(trace->recording.summary, &trace->report) == JOB_RUNNING;
    if (!trace->is_running)
        recording_deinit(&trace->recording);
}

bool monitor_advance(struct monitor *monitor) {
    if (!monitor->next) {
        list_traces(monitor);
        monitor->is_behind = false;
    }
    if (monitor->next < arrlenu(monitor->traces)) {
        struct followed_trace *trace = monitor->traces[monitor->next++];
        update(trace);
        monitor->is_behind |= trace->is_behind;
    }
    if (monitor->next < arrlenu(monitor->traces))
        return true;
    monitor->next = 0;
    monitor->is_over = monitor->traces && !monitor->is_behind;
    // A trace that has just been created has nothing in it yet.
    FOR_EACH (trace, monitor->traces)
        monitor->is_over &= !(*trace)->is_running &&
                            ((*trace)->has_report || time(NULL) - (*trace)->file.st_mtime > 2);
    return false;
}

bool monitor_check(const struct monitor *monitor, struct error *error) {
    FOR_EACH (trace, monitor->traces)
        if (!(*trace)->has_report && !(*trace)->is_behind)
            return fail(error, "%s", (*trace)->error.message);
    return monitor->traces || fail(error, "the folder %s has no traces", *monitor->inputs);
}

void monitor_print(const struct monitor *monitor, FILE *out) {
    struct monitored_job *jobs = NULL;
    FOR_EACH (each, monitor->traces) {
        const struct followed_trace *trace = *each;
        arrput(jobs, ((struct monitored_job){trace->path, trace->has_report ? &trace->report : NULL,
                                             trace->is_running}));
    }
    render_metrics(jobs, out);
    arrfree(jobs);
}
