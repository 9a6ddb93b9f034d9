#include "analyzer/sandbox/files/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/files/room.h"

static int result_of(int status) {
    return status == 0 ? 0 : -errno;
}

static int create_folder_for(const char *copy) {
    char folder[PATH_MAX];
    path_join(folder, copy, "");
    path_cut_last(folder);
    return path_create_folders(folder, S_IRWXU);
}

static int check_parent(const struct place *place) {
    struct place parent;
    path_join(parent.path, place->path, "");
    path_cut_last(parent.path);
    if (place->layer == LAYER_KERNEL)
        return -EROFS;
    return view_find(&parent, true) ?: result_of(access(parent.real, W_OK | X_OK));
}

int change_prepare_new(const struct place *place) {
    if (place->layer == LAYER_KEPT)
        return 0;
    return check_parent(place) ?: create_folder_for(place->copy);
}

// The copy is ours, so it gives its owner the rights that we have to the original.
static int copy_file(const struct place *place, bool needs_contents) {
    const struct stat *status = &place->status;
    if (needs_contents && status->st_size >= LARGE_FILE && !room_is_left(status->st_blocks * 512)) {
        note("no-room", "%s", place->path);
        return -ENOSPC;
    }
    int copy = open(place->copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy < 0)
        return -errno;
    int result = needs_contents ? path_copy_contents(place->original, copy) : 0;
    bool is_same_owner =
        fchown(copy, status->st_uid, status->st_gid) == 0 || status->st_uid == geteuid();
    fchmod(copy, (status->st_mode & ALLPERMS) | (is_same_owner ? 0 : S_IRUSR | S_IWUSR));
    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
    close(copy);
    if (result)
        unlink(place->copy);
    return result;
}

int change_copy(struct place *place, bool needs_contents) {
    char target[PATH_MAX];
    mode_t mode = place->status.st_mode;
    int result = create_folder_for(place->copy);
    if (!result && S_ISDIR(mode))
        result = path_create_folders(place->copy, S_IRWXU);
    else if (!result && S_ISREG(mode))
        result = copy_file(place, needs_contents);
    else if (!result)
        result = path_read_link(place->original, target) ? result_of(symlink(target, place->copy))
                                                         : -EPERM;
    path_join(place->real, place->copy, "");
    place->has_copy = !result;
    return result;
}

static int check_removable(const struct place *place, bool is_folder) {
    if (S_ISDIR(place->status.st_mode) != is_folder)
        return is_folder ? -ENOTDIR : -EISDIR;
    struct entry *entries = is_folder ? view_list(place) : NULL;
    bool is_empty = arrlen(entries) <= 2;
    view_free_list(entries);
    return is_empty ? 0 : -ENOTEMPTY;
}

static void hide_original(const struct place *place) {
    struct stat status;
    if (lstat(place->original, &status) == 0)
        view_hide(place->path);
}

int change_remove(const struct place *place, bool is_folder) {
    int result = !place->exists ? -ENOENT : check_parent(place) ?: check_removable(place, is_folder);
    if (!result && place->has_copy)
        result = result_of(remove(place->copy));
    if (!result)
        hide_original(place);
    return result;
}

// Into a kept folder, or out of one.
static int rename_really(struct place *from, const struct place *to) {
    if (S_ISDIR(from->status.st_mode) && (from->layer == LAYER_ORIGINAL || view_is_merged(from)))
        return -EXDEV;
    int result = from->layer == LAYER_ORIGINAL ? change_copy(from, true) : 0;
    result = result ?: result_of(rename(from->real, to->layer == LAYER_KEPT ? to->real : to->copy));
    if (!result)
        hide_original(from->layer == LAYER_KEPT ? to : from);
    return result;
}

int change_rename(struct place *from, const struct place *to) {
    if (!from->exists)
        return -ENOENT;
    if (path_below(to->path, from->path))
        return strcmp(to->path, from->path) == 0 ? 0 : -EINVAL;
    int result = check_parent(from) ?: change_prepare_new(to);
    if (!result && to->exists)
        result = check_removable(to, S_ISDIR(from->status.st_mode));
    if (result)
        return result;
    if (from->layer == LAYER_KEPT || to->layer == LAYER_KEPT)
        return rename_really(from, to);
    if (from->has_copy || to->has_copy)
        result = result_of(from->has_copy ? rename(from->copy, to->copy) : remove(to->copy));
    if (!result)
        view_move(from, to);
    return result;
}
