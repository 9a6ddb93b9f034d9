#include "analyzer/cli/common/gather.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/analysis.h"
#include "analyzer/input/files/scratch_file.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/json/report_reader.h"
#include "analyzer/output/json/summary_file.h"

// A login node has many cores, and they are not all ours.
#define MAX_WORKERS 16
#define ERRORS_NAMED 3
#define POLL_US 2000

// Shared with the workers.
struct tally {
    _Atomic size_t taken;
    _Atomic size_t done;
};

struct worker {
    pid_t pid;
    FILE *answers; // for each trace, a line with its index and some JSON
};

static void work(struct gathering gathering, struct tally *tally, FILE *answers) {
    for (size_t index; (index = tally->taken++) < arrlenu(gathering.paths); tally->done++) {
        struct analysis analysis;
        struct error error;
        bool is_read =
            analysis_make(&analysis, (struct input){gathering.paths[index], gathering.logs},
                          (struct summary_contents){.moments = gathering.moments}, &error);
        fprintf(answers, "%zu ", index);
        json_write(is_read ? report_summary_value(&analysis.report) : text_value(error.message),
                   JSON_EXACT, answers);
        fputc('\n', answers);
        fflush(answers);
        analysis_deinit(&analysis);
    }
}

static size_t count_workers(size_t traces) {
    cpu_set_t cores;
    size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    return MIN(MIN(count, MAX_WORKERS), traces);
}

// Where no process can be had, this one does the work.
static bool start_worker(struct gathering gathering, struct tally *tally, struct worker *worker,
                         struct error *error) {
    char path[PATH_MAX];
    int file = scratch_file_create(path, error);
    if (file < 0)
        return false;
    unlink(path);
    *worker = (struct worker){.answers = fdopen(file, "w+")};
    if ((worker->pid = fork()) == 0)
        meter_stop();
    if (worker->pid <= 0)
        work(gathering, tally, worker->answers);
    if (worker->pid == 0)
        _exit(0);
    return true;
}

static void collect(struct worker worker, const struct tally *tally, yajl_val *answers,
                    size_t count) {
    while (worker.pid > 0 && waitpid(worker.pid, NULL, WNOHANG) == 0) {
        meter_show((double)tally->done / (double)count);
        usleep(POLL_US);
    }
    fseek(worker.answers, 0, SEEK_SET);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, worker.answers) > 0;) {
        char *json;
        size_t index = strtoull(line, &json, 10);
        if (*json == ' ' && index < count)
            answers[index] = json_parse(json, strlen(json), &(struct error){0});
    }
    fclose(worker.answers);
}

static void add_failure(size_t *failures, const char *cause, struct error *error) {
    struct error earlier = *failures ? *error : (struct error){""};
    if (++*failures <= ERRORS_NAMED + 1)
        fail(error, "%s%s%s", earlier.message, *failures > 1 ? "; " : "",
             *failures > ERRORS_NAMED ? "and more cannot be read" : cause);
}

// A worker answers with a report, or with the text of its error.
static bool read_answer(yajl_val answer, const char *path, const char *cause_if_missing,
                        struct report *report, struct error *error) {
    if (!answer)
        return fail(error, "%s was not read: %s", path, cause_if_missing);
    if (YAJL_IS_STRING(answer))
        return fail(error, "%s", YAJL_GET_STRING(answer));
    struct error fault;
    return report_from_value(answer, report, &fault) ||
           fail(error, "%s was not read: its report %s", path, fault.message);
}

static void read_traces(struct gathering gathering, struct report **reports, size_t *failures,
                        struct error *error) {
    size_t count = arrlenu(gathering.paths);
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED) {
        add_failure(failures, strerror(errno), error);
        return;
    }
    AUTO_FREE yajl_val *answers = zeroed_array(count, sizeof *answers);
    struct worker workers[MAX_WORKERS];
    struct error cause = {"its reader ran out of memory or of room in TMPDIR"};
    size_t started = 0;
    fflush(NULL);
    while (started < count_workers(count) &&
           start_worker(gathering, tally, &workers[started], &cause))
        started++;
    meter_stage("reading the traces");
    for (size_t i = 0; i < started; i++)
        collect(workers[i], tally, answers, count);
    meter_clear();
    munmap(tally, sizeof *tally);
    for (size_t i = 0; i < count; i++) {
        struct report report;
        struct error fault;
        if (read_answer(answers[i], gathering.paths[i], cause.message, &report, &fault))
            arrput(*reports, report);
        else
            add_failure(failures, fault.message, error);
        yajl_tree_free(answers[i]);
    }
}

bool gather_reports(struct gathering gathering, struct report **reports, struct error *error) {
    size_t failures = 0;
    char **traces = NULL;
    meter_stage("reading the summaries");
    FOR_EACH (path, gathering.paths) {
        struct error cause;
        if (!summary_file_is(*path))
            arrput(traces, *path);
        else if (!summary_file_read(*path, reports, &cause))
            add_failure(&failures, cause.message, error);
        meter_show((double)(path - gathering.paths + 1) / (double)arrlen(gathering.paths));
    }
    read_traces((struct gathering){traces, gathering.logs, gathering.moments}, reports, &failures,
                error);
    arrfree(traces);
    return !failures;
}

void reports_destroy(struct report *reports) {
    FOR_EACH (report, reports)
        report_deinit(report);
    arrfree(reports);
}
