#include "analyzer/sandbox/files/lookup.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/sandbox/base/settings.h"

#define MOST_LINKS 40

const int *lookup_outputs(void) {
    static int *outputs;
    static bool is_known;
    DIR *all = is_known ? NULL : opendir("/proc/self/fd");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (isdigit(*entry->d_name) && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY &&
            !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC))
            arrput(outputs, descriptor);
    }
    if (all)
        closedir(all);
    is_known = true;
    return outputs;
}

bool lookup_is_output(const struct stat *status) {
    const int *outputs = lookup_outputs();
    struct stat output;
    FOR_EACH (descriptor, outputs)
        if (fstat(*descriptor, &output) == 0 && output.st_dev == status->st_dev &&
            output.st_ino == status->st_ino)
            return true;
    return false;
}

struct walk {
    const struct tracee *tracee;
    struct place *place; // so far
    char names[PATH_MAX];
    char *next; // in `names`
    int links;
};

static bool is_of_process(const char *path) {
    return starts_with(path, "/proc/") && isdigit(path[strlen("/proc/")]);
}

// A process's link to a pipe, say, leads there though its text does not.
static bool leads_by_itself(struct place *place, const char *target) {
    struct stat status;
    if (stat(place->real, &status) != 0 ||
        (*target == '/' && !ends_with(target, " (deleted)") && !lookup_is_output(&status)))
        return false;
    place->status = status;
    return true;
}

// The scratch folder is reached even if the job has removed a folder above it.
static int go_to(struct walk *walk, const char *path) {
    const char *in_scratch = path_below(path, settings.scratch);
    char names[PATH_MAX];
    if (snprintf(names, sizeof names, "%s%s%s", in_scratch ?: path, walk->next ? "/" : "",
                 walk->next ?: "") >= PATH_MAX)
        return -ENAMETOOLONG;
    walk->next = memcpy(walk->names, names, strlen(names) + 1);
    if (*path == '/')
        path_join(walk->place->path, in_scratch ? settings.scratch : "/", "");
    return view_find(walk->place, true);
}

static int follow_link(struct walk *walk) {
    struct place *place = walk->place;
    const struct tracee *tracee = walk->tracee;
    char target[PATH_MAX];
    if (++walk->links > MOST_LINKS)
        return -ELOOP;
    if (strcmp(place->path, "/proc/self") == 0)
        snprintf(target, sizeof target, "%d", tracee->process);
    else if (strcmp(place->path, "/proc/thread-self") == 0)
        snprintf(target, sizeof target, "%d/task/%d", tracee->process, tracee->thread);
    else if (!path_read_link(place->real, target))
        return -errno;
    if (is_of_process(place->path)) {
        if (leads_by_itself(place, target))
            return 0;
        view_path_of(target);
        place->is_redirected = true;
    } else if (*target == '/') {
        place->is_redirected |= view_path_of_copy(target);
    }
    path_cut_last(place->path);
    return go_to(walk, target);
}

static int take_name(struct walk *walk, const char *name, bool follows_link) {
    struct place *place = walk->place;
    if (!place->exists)
        return -ENOENT;
    if (!S_ISDIR(place->status.st_mode))
        return -ENOTDIR;
    if (strcmp(name, ".") == 0)
        return 0;
    bool is_parent = strcmp(name, "..") == 0;
    if (is_parent)
        path_cut_last(place->path);
    else if (!path_append(place->path, name))
        return -ENAMETOOLONG;
    int result = view_find(place, is_parent || place->has_copy);
    if (result)
        return result;
    place->is_redirected |= strcmp(place->path, place->real) != 0;
    return place->exists && S_ISLNK(place->status.st_mode) && (follows_link || walk->next)
               ? follow_link(walk)
               : 0;
}

int lookup_descriptor(const struct tracee *tracee, int descriptor, struct place *place) {
    struct proc_path link = tracee_descriptor(tracee, descriptor);
    char real[PATH_MAX];
    if (!path_read_link(link.text, real))
        return errno == ENOENT ? -EBADF : -errno;
    bool has_name = *real == '/' && !ends_with(real, " (deleted)");
    path_join(place->path, has_name ? real : link.text, "");
    view_path_of(place->path);
    int result = view_find(place, true);
    place->is_redirected = has_name && strcmp(place->path, real) != 0;
    return result || has_name || stat(link.text, &place->status) == 0 ? result : -errno;
}

int lookup_path(const struct tracee *tracee, int folder, const char *path, bool follows_link,
                struct place *place) {
    struct walk walk = {.tracee = tracee, .place = place};
    char start[PATH_MAX];
    snprintf(start, sizeof start, "%s", path);
    // A script that the job wrote is given its real path as $0.
    place->is_redirected = *path == '/' && view_path_of_copy(start);
    int result = *path == '/' ? 0 : lookup_descriptor(tracee, folder, place);
    if (!result && *path == '/')
        result = go_to(&walk, start);
    else
        walk.next = memcpy(walk.names, start, strlen(start) + 1);
    bool wants_folder = false;
    for (const char *name; !result && (name = strsep(&walk.next, "/"));) {
        wants_folder = !*name;
        result = *name ? take_name(&walk, name, follows_link) : 0;
    }
    place->ends_in_slash = wants_folder;
    return !result && wants_folder && place->exists && !S_ISDIR(place->status.st_mode) ? -ENOTDIR
                                                                                       : result;
}

int lookup_argument(const struct tracee *tracee, struct path_argument argument, bool follows_link,
                    struct place *place) {
    char path[PATH_MAX] = "";
    uint64_t address = argument_or(tracee, argument.path, 0);
    int result = address ? tracee_read_path(tracee, address, path) : 0;
    if (result || !*path)
        return result ?: ABOUT_DESCRIPTOR;
    return lookup_path(tracee, (int)argument_or(tracee, argument.folder, (uint64_t)AT_FDCWD), path,
                       follows_link, place);
}

int64_t lookup_redirect(struct tracee *tracee, struct path_argument argument,
                        const struct place *place) {
    if (!place->is_redirected && strcmp(place->path, place->real) == 0)
        return PROCEED;
    uint64_t address = tracee_lend(tracee, place->real, strlen(place->real) + 1);
    tracee->arguments[argument.path - 1] = address;
    return address ? PROCEED : -ENOMEM;
}
