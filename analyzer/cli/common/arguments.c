#include "analyzer/cli/common/arguments.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/output/json/summary_file.h"
#include "schema/old_traces.h"
#include "schema/trace_identity.h"

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// The caller frees the stb_ds array.
static bool list_folder(const char *folder, char ***paths, struct texts *texts) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            arrput(*paths,
                   (char *)text_format(texts, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/",
                                       entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return count >= 0;
}

// A file is a trace by its content; one that is only named like a trace is taken too, so that what
// is wrong with it gets said. Summaries are taken only where there are no traces to have made them.
static void add_recordings(char **listed, char ***paths) {
    ptrdiff_t before = arrlen(*paths);
    FOR_EACH (path, listed)
        if (!strstr(basename(*path), OLD_TRACE_MARK) &&
            (ends_with(*path, ".db") || trace_check_identity(*path, &(struct error){0})))
            arrput(*paths, *path);
    bool has_traces = arrlen(*paths) > before;
    FOR_EACH (path, listed)
        if (!has_traces && summary_file_is(*path))
            arrput(*paths, *path);
}

static bool add_folder(const char *folder, char ***paths, struct texts *texts,
                       struct error *error) {
    char **listed = NULL;
    if (!list_folder(folder, &listed, texts))
        return fail(error, "cannot read %s: %s", folder, strerror(errno));
    ptrdiff_t before = arrlen(*paths);
    add_recordings(listed, paths);
    char **inner = NULL;
    FOR_EACH (path, listed)
        if (arrlen(*paths) == before)
            list_folder(*path, &inner, texts);
    add_recordings(inner, paths);
    arrfree(inner);
    arrfree(listed);
    return arrlen(*paths) > before || fail(error, "the folder %s has no traces", folder);
}

bool add_inputs(char *argument, char ***paths, struct texts *texts, struct error *error) {
    ptrdiff_t before = arrlen(*paths);
    if (!is_folder(argument))
        arrput(*paths, argument);
    else if (!add_folder(argument, paths, texts, error))
        return false;
    for (ptrdiff_t i = before; i < arrlen(*paths); i++)
        new_file_spare((*paths)[i]);
    return true;
}

static bool is_log(const char *path) {
    return !is_folder(path) && !summary_file_is(path) && input_is_log(path);
}

bool arguments_read(struct arguments *arguments, char **words, struct error *error) {
    *arguments = (struct arguments){0};
    for (; *words; words++) {
        arguments->has_folder |= is_folder(*words);
        if (!add_inputs(*words, is_log(*words) ? &arguments->logs : &arguments->paths,
                        &arguments->texts, error))
            return false;
    }
    return true;
}

void arguments_deinit(struct arguments *arguments) {
    arrfree(arguments->paths);
    arrfree(arguments->logs);
    texts_deinit(&arguments->texts);
}

struct input input_of_argument(char *path) {
    new_file_spare(path);
    struct input input = {.trace = is_log(path) ? NULL : path};
    if (!input.trace)
        arrput(input.logs, path);
    return input;
}

bool read_argument(char *path, struct summary_contents contents, struct recording *recording,
                   struct error *error) {
    struct input input = input_of_argument(path);
    bool is_read =
        recording_read(recording, input, (struct engine_options){.contents = contents}, error);
    arrfree(input.logs);
    return is_read;
}
