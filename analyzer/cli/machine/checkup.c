#include "analyzer/cli/machine/checkup.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/machine/own_files.h"
#include "analyzer/input/files/scratch_file.h"
#include "schema/trace_cursor.h"
#include "schema/trace_reader.h"
#include "schema/variables.h"

#define FORMAT(...) text_format(&checkup->texts, __VA_ARGS__)

extern const char DESCRIBE_PYTHON_PY[];

static void take_fact(struct checkup *checkup, char *line) {
    line[strcspn(line, "\n")] = '\0';
    const char *key = strsep(&line, " ");
    const char *value = FORMAT("%s", line ?: "");
    if (strcmp(key, "python") == 0)
        checkup->python = value;
    else if (strcmp(key, "frames") == 0)
        checkup->has_python_lines = *value == '1';
    else if (strcmp(key, "framework") == 0)
        arrput(checkup->frameworks, value);
    else if (strcmp(key, "cupti") == 0)
        arrput(checkup->wheel_cuptis, value);
}

static void ask_python(struct checkup *checkup, const char *python) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const char *command[] = {python, "-c", DESCRIBE_PYTHON_PY, NULL};
    pid_t child;
    bool has_started = posix_spawnp(&child, python, &actions, NULL, (char **)command, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *facts = fdopen(ends[0], "r");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, facts) > 0;)
        take_fact(checkup, line);
    fclose(facts);
    if (has_started)
        waitpid(child, NULL, 0);
}

static void note_sample(void *has_nvml, const struct event *event) {
    *(bool *)has_nvml |= event->kind == EVENT_DEVICE_SAMPLE;
}

static void read_trial(struct checkup *checkup, const struct trace *trace) {
    checkup->has_driver_calls = trace_run_value(trace, RUN_DRIVER_CALLS);
    checkup->is_simulated = trace_run_value(trace, RUN_SIMULATED);
    if (checkup->has_driver_calls)
        checkup->cupti = FORMAT("%s", trace_run_value(trace, RUN_CUPTI) ?: "");
    if (trace->devices[0].name)
        checkup->device = FORMAT("%s", trace->devices[0].name);
    arrfree(checkup->troubles);
    for (size_t i = 0; i < trace->notice_count; i++)
        arrput(checkup->troubles, FORMAT("%s", trace->notices[i]));
    trace_scan(trace, note_sample, &checkup->has_nvml, &(struct trace_losses){0},
               &(struct error){0});
}

static void record_trial(struct checkup *checkup, const char *cupti) {
    char path[PATH_MAX];
    struct error error;
    int file = scratch_file_create(path, &error);
    if (file < 0) {
        arrput(checkup->troubles, FORMAT("%s", error.message));
        return;
    }
    close(file);
    unlink(path);
    const char *variables[] = {FORMAT(VARIABLE_CUDA_INJECTION "=%s", checkup->tracer),
                               FORMAT(VARIABLE_OUTPUT "=%s", path),
                               cupti ? FORMAT(VARIABLE_CUPTI "=%s", cupti) : NULL, NULL};
    checkup->trial = trial_run((char *const *)variables);
    struct trace *trace = trace_open(path, &error);
    if (trace)
        read_trial(checkup, trace);
    else if (checkup->trial.stage == TRIAL_ALLOCATED && !checkup->troubles)
        arrput(checkup->troubles, "the driver did not load the tracer");
    trace_close(trace);
    unlink(path);
}

void checkup_take(struct checkup *checkup, const char *python) {
    *checkup = (struct checkup){0};
    ask_python(checkup, python ?: "python");
    if (!python && !checkup->python)
        ask_python(checkup, "python3");
    char tracer[PATH_MAX];
    struct error error;
    if (!own_file_find("libtracer.so", tracer, &error)) {
        arrput(checkup->troubles, FORMAT("%s", error.message));
        checkup->trial = trial_run(NULL);
        return;
    }
    checkup->tracer = FORMAT("%s", tracer);
    record_trial(checkup, NULL);
    // In a Python job the tracer would find these by itself. The trial is no Python job.
    FOR_EACH (cupti, checkup->wheel_cuptis)
        if (checkup->trial.stage >= TRIAL_STARTED && !checkup->has_driver_calls &&
            !getenv(VARIABLE_CUPTI))
            record_trial(checkup, *cupti);
}

void checkup_deinit(struct checkup *checkup) {
    arrfree(checkup->troubles);
    arrfree(checkup->frameworks);
    arrfree(checkup->wheel_cuptis);
    texts_deinit(&checkup->texts);
}
