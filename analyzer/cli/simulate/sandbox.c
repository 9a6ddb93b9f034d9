#include "analyzer/cli/simulate/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/machine/own_files.h"
#include "analyzer/cli/machine/traced_job.h"
#include "analyzer/cli/simulate/environment.h"

#define ADD_WORD(...) arrput(sandbox->command, text_format(texts, __VA_ARGS__))

// On the same disk as the download folder, so that a download is moved and not copied. NULL if
// nothing could be added to that folder.
static const char *create_staging(const char *downloads, const char *scratch, struct texts *texts) {
    struct stat there;
    struct stat here;
    if (access(downloads, W_OK) != 0 || stat(downloads, &there) != 0 || stat(scratch, &here) != 0)
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.vramtrace-XXXXXX",
             there.st_dev == here.st_dev ? scratch : downloads);
    return mkdtemp(path) ? text_format(texts, "%s", path) : NULL;
}

// The pipe ends once we and the sandbox are both gone, even if by SIGKILL.
static bool start_cleaner(struct sandbox *sandbox, const char *const *folders,
                          struct error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (sandbox->cleaner = fork()) < 0)
        return fail(error, "cannot start the job: %s", strerror(errno));
    if (!sandbox->cleaner) {
        setsid();
        close(ends[1]);
        TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1));
        FOR_EACH (folder, folders)
            remove_with_contents(*folder);
        _exit(0);
    }
    close(ends[0]);
    sandbox->cleaner_pipe = ends[1];
    return true;
}

bool sandbox_init(struct sandbox *sandbox, const char *scratch, const char *notes_path,
                  struct texts *texts, struct error *error) {
    char program[PATH_MAX];
    if (!own_file_find("sandbox", program, error))
        return false;
    ADD_WORD("%s", program);
    ADD_WORD("--scratch=%s", scratch);
    ADD_WORD("--notes=%s", notes_path);
    FOR_EACH (folder, sandbox->kept)
        ADD_WORD("--keep=%s", *folder);
    if (sandbox->keeps_all_files)
        ADD_WORD("--keep-all");
    const char *compiled = sandbox->keeps_all_files ? NULL : environment_set_compile_cache(texts);
    if (compiled)
        ADD_WORD("--keep=%s", compiled);
    if (sandbox->allows_network)
        ADD_WORD("--allow-network");
    const char **temporary = NULL;
    const char **downloads = sandbox->keeps_all_files ? NULL : environment_download_folders(texts);
    FOR_EACH (folder, downloads) {
        const char *staging = create_staging(*folder, scratch, texts);
        if (!staging)
            continue;
        arrput(temporary, staging);
        ADD_WORD("--downloads=%s", *folder);
        ADD_WORD("--staging=%s", staging);
    }
    arrput(temporary, scratch);
    bool is_started = start_cleaner(sandbox, temporary, error);
    ADD_WORD("--hold=%d", sandbox->cleaner_pipe);
    ADD_WORD("--");
    arrfree(downloads);
    arrfree(temporary);
    return is_started;
}

void sandbox_deinit(struct sandbox *sandbox) {
    if (sandbox->cleaner > 0) {
        close(sandbox->cleaner_pipe);
        TEMP_FAILURE_RETRY(waitpid(sandbox->cleaner, NULL, 0));
    }
    arrfree(sandbox->command);
}
