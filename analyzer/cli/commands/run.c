#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/reports.h"
#include "analyzer/cli/machine/job.h"
#include "analyzer/cli/machine/no_trace.h"
#include "analyzer/cli/machine/python_path.h"
#include "analyzer/cli/machine/tracer_path.h"
#include "schema/trace_identity.h"
#include "schema/variables.h"

static bool inject_tracer(struct error *error) {
    char tracer[PATH_MAX];
    if (!tracer_find(tracer, error))
        return false;
    setenv(VARIABLE_CUDA_INJECTION, tracer, true);
    setenv(VARIABLE_NVTX_INJECTION, tracer, false);
    setenv(VARIABLE_HOLDERS, "1", false);
    return true;
}

static bool check_output(const char *path, struct error *error) {
    return !trace_name_is_special(path) ||
           fail(error,
                "the trace cannot go to %s: the report is read from it, so it must be a regular "
                "file. Name one, and delete it afterwards",
                path);
}

// Made absolute, since the job may change its folder before it first uses CUDA.
static void choose_output(const char *given) {
    const char *output = given ?: getenv(VARIABLE_OUTPUT) ?: DEFAULT_OUTPUT;
    AUTO_FREE char *folder = get_current_dir_name();
    char *pattern = NULL;
    for (const char *at = folder; at && *at && *output != '/'; at++)
        for (int copies = *at == '%' ? 2 : 1; copies--;)
            arrput(pattern, *at);
    if (pattern)
        arrput(pattern, '/');
    output = *output ? output : DEFAULT_OUTPUT;
    memcpy(arraddnptr(pattern, strlen(output) + 1), output, strlen(output) + 1);
    setenv(VARIABLE_OUTPUT, pattern, true);
    arrfree(pattern);
}

// The job may change its folder, and a colon would split PYTHONPATH.
static bool create_folder(char path[PATH_MAX], struct error *error) {
    const char *folders[] = {getenv("TMPDIR") ?: "/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(path, PATH_MAX, "%s/vramtrace-XXXXXX", folders[i]);
        if (*path == '/' && !strchr(path, ':') && mkdtemp(path))
            return true;
    }
    return fail(error, "cannot create a folder in /tmp: %s. Set TMPDIR", strerror(errno));
}

static FILE *create_list(const char *folder, struct error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/traces", folder);
    FILE *list = fopen(path, "w+xe");
    if (list)
        setenv(VARIABLE_LIST, path, true);
    else
        fail(error, "cannot create %s: %s. Set TMPDIR", path, strerror(errno));
    return list;
}

static void report_traces(FILE *list, char **command, int status, bool as_json,
                          struct error *error) {
    char **paths = NULL;
    AUTO_FREE char *path = NULL;
    bool was_loaded = false;
    for (size_t size = 0; getdelim(&path, &size, '\0', list) > 0; was_loaded = true)
        if (*path)
            arrput(paths, strdup(path));
    meter_start();
    if (paths)
        print_reports(&(struct arguments){.paths = paths},
                      (struct report_options){.form = as_json ? FORM_JSON : FORM_TEXT}, error);
    else
        no_trace_explain(command, status, was_loaded, error);
    FOR_EACH (each, paths)
        free(*each);
    arrfree(paths);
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
    char folder[PATH_MAX];
    if (!check_output(output ?: getenv(VARIABLE_OUTPUT) ?: "", error) || !inject_tracer(error) || !create_folder(folder, error))
        return EXIT_UNUSABLE;
    FILE *list = python_path_add(folder, error) ? create_list(folder, error) : NULL;
    choose_output(output);
    int status = EXIT_UNUSABLE;
    bool has_run = list && job_run(argv + optind, &status, error);
    python_path_remove(folder);
    if (has_run)
        report_traces(list, argv + optind, status, as_json, error);
    if (list)
        fclose(list);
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
