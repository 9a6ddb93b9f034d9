#include "analyzer/sandbox/files/file_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/files/changes.h"
#include "analyzer/sandbox/files/large_files.h"
#include "analyzer/sandbox/files/listing.h"
#include "analyzer/sandbox/files/lookup.h"
#include "analyzer/sandbox/files/room.h"
#include "analyzer/sandbox/files/writes.h"
#include "schema/basics.h"

const char *const HARMLESS_DEVICES[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty",
                                        "/dev/ptmx",   "/dev/pts",     NULL};

static uint64_t flags_of(const struct tracee *tracee, const struct call *call) {
    return argument_or(tracee, call->flags, 0);
}

static int find_first(const struct tracee *tracee, const struct call *call, struct place *place) {
    uint64_t flags = flags_of(tracee, call);
    bool follows = call->stops_at_link ? flags & AT_SYMLINK_FOLLOW : !(flags & AT_SYMLINK_NOFOLLOW);
    return lookup_argument(tracee, call->first, follows, place);
}

// For a call that must name a file.
static int find_named(const struct tracee *tracee, struct path_argument argument, bool follows,
                      struct place *place) {
    int result = lookup_argument(tracee, argument, follows, place);
    return result == ABOUT_DESCRIPTOR ? -ENOENT : result;
}

static int64_t read_found(struct tracee *tracee, const struct call *call, int result,
                          const struct place *place) {
    if (result)
        return result == ABOUT_DESCRIPTOR ? PROCEED : result;
    return place->exists ? lookup_redirect(tracee, call->first, place) : -ENOENT;
}

static int64_t on_read(struct tracee *tracee, const struct call *call) {
    struct place place;
    return read_found(tracee, call, find_first(tracee, call, &place), &place);
}

static int64_t show_folders_time(struct tracee *tracee, int64_t result) {
    struct timespec time = {tracee->for_finish[1] / (int64_t)NS_PER_SECOND,
                            tracee->for_finish[1] % (int64_t)NS_PER_SECOND};
    if (result == 0)
        tracee_write(tracee, (uint64_t)*tracee->for_finish, &time, sizeof time);
    return result;
}

// Python looks for a new module in a folder only if the folder's time has changed.
static int64_t on_stat(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_first(tracee, call, &place);
    if (!result && place.layer == LAYER_ORIGINAL && place.has_copy) {
        bool is_statx = strcmp(call->name, "statx") == 0;
        tracee->finish = show_folders_time;
        tracee->for_finish[0] =
            (int64_t)(is_statx
                          ? tracee->arguments[4] + offsetof(struct statx, stx_mtime)
                          : tracee->arguments[call->first.path] + offsetof(struct stat, st_mtim));
        tracee->for_finish[1] =
            place.copy_modified.tv_sec * (int64_t)NS_PER_SECOND + place.copy_modified.tv_nsec;
    }
    return read_found(tracee, call, result, &place);
}

static int64_t on_readlink(struct tracee *tracee, const struct call *call) {
    struct place place;
    char target[PATH_MAX];
    int result = find_first(tracee, call, &place);
    if (result || place.layer != LAYER_KEPT || !path_below(place.path, "/proc") ||
        !path_read_link(place.real, target) || *target != '/')
        return read_found(tracee, call, result, &place);
    view_path_of(target);
    size_t size = MIN(strlen(target), tracee->arguments[call->first.path + 1]);
    return tracee_write(tracee, tracee->arguments[call->first.path], target, size) ? (int64_t)size
                                                                                   : -EFAULT;
}

static int64_t on_getcwd(struct tracee *tracee, const struct call *call) {
    (void)call;
    struct place place;
    if (lookup_descriptor(tracee, AT_FDCWD, &place) || !place.is_redirected)
        return PROCEED;
    size_t size = strlen(place.path) + 1;
    if (size > tracee->arguments[1])
        return -ERANGE;
    return tracee_write(tracee, *tracee->arguments, place.path, size) ? (int64_t)size : -EFAULT;
}

static int check_device(const struct place *place) {
    for (const char *const *device = HARMLESS_DEVICES; *device; device++)
        if (path_below(place->path, *device))
            return 0;
    // The machine's real cards must not be found.
    if (starts_with(place->path, "/dev/nvidia"))
        return -ENOENT;
    return path_below(place->path, "/proc") && place->layer == LAYER_KEPT ? 0 : -EACCES;
}

static int copy_to_write(struct place *place, bool needs_contents) {
    if (access(place->real, W_OK) != 0)
        return -errno;
    int result = change_copy(place, needs_contents);
    if (!result)
        large_file_note_copy(place);
    return result;
}

static int open_original_to_write(struct tracee *tracee, const struct call *call,
                                  struct place *place, uint64_t flags) {
    mode_t mode = place->status.st_mode;
    if (S_ISFIFO(mode)) {
        note("held", "a write to the pipe %s", place->path);
        return -EACCES;
    }
    if (S_ISDIR(mode))
        return (flags & O_TMPFILE) == O_TMPFILE ? copy_to_write(place, false) : -EISDIR;
    if (!S_ISREG(mode))
        return S_ISLNK(mode) ? -ELOOP : -ENXIO;
    if (flags & O_TRUNC || place->status.st_size < LARGE_FILE)
        return copy_to_write(place, !(flags & O_TRUNC));
    tracee->arguments[call->flags - 1] = large_file_open(place, flags);
    return access(place->real, W_OK) == 0 ? 0 : -errno;
}

static int open_existing(struct tracee *tracee, const struct call *call, struct place *place,
                         uint64_t flags) {
    if (flags & O_PATH)
        return 0;
    if (flags & O_CREAT && flags & O_EXCL)
        return -EEXIST;
    if (S_ISCHR(place->status.st_mode) || S_ISBLK(place->status.st_mode))
        return check_device(place);
    if (place->layer == LAYER_COPY && (flags & O_ACCMODE) != O_WRONLY && !(flags & O_TRUNC))
        writes_check_whole(place);
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC))
        return 0;
    return place->layer == LAYER_KERNEL     ? -EROFS
           : place->layer == LAYER_ORIGINAL ? open_original_to_write(tracee, call, place, flags)
                                            : 0;
}

static int64_t on_open(struct tracee *tracee, const struct call *call) {
    uint64_t flags = argument_or(tracee, call->flags, O_CREAT | O_WRONLY | O_TRUNC);
    bool follows = !(flags & O_NOFOLLOW) && !(flags & O_CREAT && flags & O_EXCL);
    struct place place;
    int result = find_named(tracee, call->first, follows, &place);
    if (!result && place.exists)
        result = open_existing(tracee, call, &place, flags);
    else if (!result)
        result = !(flags & O_CREAT)    ? -ENOENT
                 : place.ends_in_slash ? -EISDIR
                                       : change_prepare_new(&place);
    return result ?: lookup_redirect(tracee, call->first, &place);
}

static int64_t on_truncate(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_named(tracee, call->first, true, &place);
    if (!result && place.layer == LAYER_KERNEL)
        return -EROFS;
    if (!result && place.layer == LAYER_ORIGINAL)
        result =
            S_ISREG(place.status.st_mode) ? copy_to_write(&place, tracee->arguments[1]) : -EINVAL;
    return read_found(tracee, call, result, &place);
}

static int64_t on_create(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_named(tracee, call->first, false, &place);
    result = result ?: place.exists ? -EEXIST : change_prepare_new(&place);
    return result ?: lookup_redirect(tracee, call->first, &place);
}

// By its real path, since the view may show a copy there by now.
static int64_t change_attributes_of_descriptor(const struct tracee *tracee, int descriptor) {
    struct place place;
    char real[PATH_MAX];
    int result = lookup_descriptor(tracee, descriptor, &place);
    if (result || !path_read_link(tracee_descriptor(tracee, descriptor).text, real))
        return result ?: -EBADF;
    return place.layer == LAYER_KEPT || view_path_of_copy(real) ? PROCEED : 0;
}

// A mode, an owner or a time is not worth the copy of a large file, or of a folder's own.
static int64_t on_attributes(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_first(tracee, call, &place);
    if (result == ABOUT_DESCRIPTOR)
        return change_attributes_of_descriptor(
            tracee, (int)argument_or(tracee, call->first.folder, (uint64_t)-1));
    if (!result && place.layer == LAYER_KERNEL)
        return -EROFS;
    if (!result && place.layer == LAYER_ORIGINAL) {
        if (!S_ISREG(place.status.st_mode) || place.status.st_size >= LARGE_FILE)
            return 0;
        result = change_copy(&place, true);
    }
    return read_found(tracee, call, result, &place);
}

static int64_t on_remove(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_named(tracee, call->first, false, &place);
    if (result || place.layer == LAYER_KEPT)
        return result ?: lookup_redirect(tracee, call->first, &place);
    return change_remove(&place,
                         flags_of(tracee, call) & AT_REMOVEDIR || strcmp(call->name, "rmdir") == 0);
}

static int64_t redirect_both(struct tracee *tracee, const struct call *call,
                             const struct place *from, const struct place *to) {
    int64_t result = lookup_redirect(tracee, call->first, from);
    return result == PROCEED ? lookup_redirect(tracee, call->second, to) : result;
}

static int64_t on_rename(struct tracee *tracee, const struct call *call) {
    struct place from;
    struct place to;
    uint64_t flags = flags_of(tracee, call);
    int result = find_named(tracee, call->first, false, &from)
                     ?: find_named(tracee, call->second, false, &to);
    if (result)
        return result;
    if (from.layer == LAYER_KEPT && to.layer == LAYER_KEPT)
        return redirect_both(tracee, call, &from, &to);
    // As on a file system that cannot exchange two files.
    if (flags & ~(uint64_t)RENAME_NOREPLACE)
        return -EINVAL;
    return flags && to.exists ? -EEXIST : change_rename(&from, &to);
}

static int64_t on_link(struct tracee *tracee, const struct call *call) {
    struct place from;
    struct place to;
    int result = find_first(tracee, call, &from);
    if (result == ABOUT_DESCRIPTOR || (!result && !from.exists))
        return -ENOENT;
    result = result ?: find_named(tracee, call->second, false, &to);
    result = result ?: to.exists ? -EEXIST : change_prepare_new(&to);
    if (result || from.layer == LAYER_KERNEL || S_ISDIR(from.status.st_mode))
        return result ?: -EPERM;
    if (from.layer == LAYER_ORIGINAL && from.status.st_size >= LARGE_FILE &&
        to.layer != LAYER_KEPT) {
        view_show(to.path, from.original);
        return 0;
    }
    result = from.layer == LAYER_ORIGINAL ? change_copy(&from, true) : 0;
    return result ?: redirect_both(tracee, call, &from, &to);
}

// What the job goes on to create in a folder appears in its copy.
static int64_t on_watch(struct tracee *tracee, const struct call *call) {
    struct place place;
    int result = find_named(tracee, call->first, !(tracee->arguments[2] & IN_DONT_FOLLOW), &place);
    if (!result && place.layer == LAYER_ORIGINAL && S_ISDIR(place.status.st_mode))
        result = change_copy(&place, false);
    return read_found(tracee, call, result, &place);
}

#define PATH(path) .first = {0, path}
#define AT(folder, path) .first = {folder, path}
#define DESCRIPTOR(descriptor) .first = {descriptor, 0}
#define LOCKING(command) DESCRIPTOR(1), .only_if = {2, UINT32_MAX, command}

const struct call FILE_CALLS[] = {
    {"open", on_open, PATH(1), .flags = 2},
    {"openat", on_open, AT(1, 2), .flags = 3},
    {"creat", on_open, PATH(1)},
    {"stat", on_stat, PATH(1)},
    {"lstat", on_stat, PATH(1), .stops_at_link = true},
    {"newfstatat", on_stat, AT(1, 2), .flags = 4},
    {"statx", on_stat, AT(1, 2), .flags = 3},
    {"readlink", on_readlink, PATH(1), .stops_at_link = true},
    {"readlinkat", on_readlink, AT(1, 2), .stops_at_link = true},
    {"access", on_read, PATH(1)},
    {"faccessat", on_read, AT(1, 2)},
    {"faccessat2", on_read, AT(1, 2), .flags = 4},
    {"statfs", on_read, PATH(1)},
    {"getxattr", on_read, PATH(1)},
    {"lgetxattr", on_read, PATH(1), .stops_at_link = true},
    {"listxattr", on_read, PATH(1)},
    {"llistxattr", on_read, PATH(1), .stops_at_link = true},
    {"chdir", on_read, PATH(1)},
    {"execve", on_read, PATH(1)},
    {"execveat", on_read, AT(1, 2), .flags = 5},
    {"inotify_add_watch", on_watch, PATH(2)},
    {"getcwd", .handle = on_getcwd},
    {"getdents64", listing_read, DESCRIPTOR(1)},

    {"mkdir", on_create, PATH(1)},
    {"mkdirat", on_create, AT(1, 2)},
    {"mknod", on_create, PATH(1)},
    {"mknodat", on_create, AT(1, 2)},
    {"symlink", on_create, PATH(2)},
    {"symlinkat", on_create, AT(2, 3)},
    {"link", on_link, PATH(1), .second = {0, 2}, .stops_at_link = true},
    {"linkat", on_link, AT(1, 2), .second = {3, 4}, .flags = 5, .stops_at_link = true},
    {"rename", on_rename, PATH(1), .second = {0, 2}},
    {"renameat", on_rename, AT(1, 2), .second = {3, 4}},
    {"renameat2", on_rename, AT(1, 2), .second = {3, 4}, .flags = 5},
    {"unlink", on_remove, PATH(1)},
    {"unlinkat", on_remove, AT(1, 2), .flags = 3},
    {"rmdir", on_remove, PATH(1)},
    {"truncate", on_truncate, PATH(1)},

    {"chmod", on_attributes, PATH(1)},
    {"fchmod", on_attributes, DESCRIPTOR(1)},
    {"fchmodat", on_attributes, AT(1, 2)},
    {"chown", on_attributes, PATH(1)},
    {"lchown", on_attributes, PATH(1), .stops_at_link = true},
    {"fchown", on_attributes, DESCRIPTOR(1)},
    {"fchownat", on_attributes, AT(1, 2), .flags = 5},
    {"utime", on_attributes, PATH(1)},
    {"utimes", on_attributes, PATH(1)},
    {"futimesat", on_attributes, AT(1, 2)},
    {"utimensat", on_attributes, AT(1, 2), .flags = 4},
    {"setxattr", on_attributes, PATH(1)},
    {"lsetxattr", on_attributes, PATH(1), .stops_at_link = true},
    {"fsetxattr", on_attributes, DESCRIPTOR(1)},
    {"removexattr", on_attributes, PATH(1)},
    {"lremovexattr", on_attributes, PATH(1), .stops_at_link = true},
    {"fremovexattr", on_attributes, DESCRIPTOR(1)},

    {"write", writes_write, DESCRIPTOR(1)},
    {"writev", writes_write, DESCRIPTOR(1)},
    {"pwrite64", writes_write, DESCRIPTOR(1), .flags = 4},
    {"pwritev", writes_write, DESCRIPTOR(1), .flags = 4},
    {"pwritev2", writes_write, DESCRIPTOR(1), .flags = 4},
    {"fallocate", writes_allocate, DESCRIPTOR(1)},
    {"sendfile", writes_transfer, DESCRIPTOR(1), .second = {2, 0}},
    {"copy_file_range", writes_transfer, DESCRIPTOR(3), .second = {1, 0}},
    {"splice", writes_other, DESCRIPTOR(3)},
    {"ftruncate", writes_other, DESCRIPTOR(1)},
    {"fcntl", writes_lock, LOCKING(F_SETLK)},
    {"fcntl", writes_lock, LOCKING(F_SETLKW)},
    {"fcntl", writes_lock, LOCKING(F_OFD_SETLK)},
    {"fcntl", writes_lock, LOCKING(F_OFD_SETLKW)},
    {"mmap", large_file_map, DESCRIPTOR(5), .only_if = {4, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED}},
    {0},
};
