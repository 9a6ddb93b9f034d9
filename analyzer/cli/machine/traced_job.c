#include "analyzer/cli/machine/traced_job.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/machine/own_files.h"
#include "analyzer/cli/machine/python_path.h"
#include "schema/variables.h"

static bool inject_tracer(struct error *error) {
    char tracer[PATH_MAX];
    if (!own_file_find("libtracer.so", tracer, error))
        return false;
    setenv(VARIABLE_CUDA_INJECTION, tracer, true);
    setenv(VARIABLE_NVTX_INJECTION, tracer, false);
    setenv(VARIABLE_HOLDERS, "1", false);
    return true;
}

// The job may change its folder, and a colon would split PYTHONPATH.
static bool create_folder(char path[PATH_MAX], struct error *error) {
    const char *folders[] = {getenv("TMPDIR") ?: "/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(path, PATH_MAX, "%s/vramtrace-XXXXXX", folders[i]);
        if (*path == '/' && !strchr(path, ':') && mkdtemp(path))
            return true;
    }
    *path = '\0';
    return fail(error, "cannot create a folder in /tmp: %s. Set TMPDIR", strerror(errno));
}

static bool create_list(struct traced_job *job, struct error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/traces", job->folder);
    job->list = fopen(path, "w+xe");
    setenv(VARIABLE_LIST, path, true);
    return job->list || fail(error, "cannot create %s: %s. Set TMPDIR", path, strerror(errno));
}

bool traced_job_init(struct traced_job *job, struct error *error) {
    *job = (struct traced_job){0};
    return inject_tracer(error) && create_folder(job->folder, error) &&
           python_path_add(job->folder, error) && create_list(job, error);
}

// Made absolute, since the job may change its folder before it first uses CUDA.
void traced_job_set_output(const char *folder, const char *name) {
    char *pattern = NULL;
    for (const char *at = folder; at && *at && *name != '/'; at++)
        for (int copies = *at == '%' ? 2 : 1; copies--;)
            arrput(pattern, *at);
    if (pattern)
        arrput(pattern, '/');
    memcpy(arraddnptr(pattern, strlen(name) + 1), name, strlen(name) + 1);
    setenv(VARIABLE_OUTPUT, pattern, true);
    arrfree(pattern);
}

void traced_job_find_traces(struct traced_job *job) {
    AUTO_FREE char *path = NULL;
    clearerr(job->list);
    for (size_t size = 0; getdelim(&path, &size, '\0', job->list) > 0; job->was_loaded = true)
        if (*path)
            arrput(job->traces, strdup(path));
}

// The job may have taken away its own rights to a folder.
void remove_with_contents(const char *folder) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, S_IRWXU);
        else
            remove(entry->fts_path);
    if (walk)
        fts_close(walk);
}

void traced_job_deinit(struct traced_job *job) {
    if (*job->folder)
        remove_with_contents(job->folder);
    if (job->list)
        fclose(job->list);
    FOR_EACH (path, job->traces)
        free(*path);
    arrfree(job->traces);
}
