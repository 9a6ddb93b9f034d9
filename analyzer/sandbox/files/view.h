// The files as the job sees them. A path shows its copy in the scratch folder if it has one, and
// otherwise an original: the real file of that name, unless the job has removed or renamed that.
// A folder shows what is in both. Originals are never changed. Paths here have no links in them.
#pragma once

#include <sys/stat.h>

#include "analyzer/sandbox/files/paths.h"

enum layer {
    LAYER_ORIGINAL,
    LAYER_COPY,
    LAYER_KEPT,  // the real file, which the job may change
    LAYER_KERNEL // /proc and /sys, which cannot be copied
};

struct place {
    char path[PATH_MAX];
    char real[PATH_MAX];     // what the kernel is to open or create
    char original[PATH_MAX]; // whether it exists or not; "" if none can show here
    char copy[PATH_MAX];     // whether it exists or not
    enum layer layer;        // of `real`. A folder that is in both is the original.
    bool exists;
    bool has_copy;
    struct stat status;
    struct timespec copy_modified;
    bool ends_in_slash; // as the job gave it
    bool is_redirected; // the kernel would not find it by the path that the job gave
};

int view_init(void);

// Fills in the rest from `place->path`. Without `may_have_copy` the copy is not looked for.
int view_find(struct place *place, bool may_have_copy);
// Changes a real path, as the kernel gives it for a descriptor, to the job's.
void view_path_of(char path[PATH_MAX]);
// Changes it only if it is a copy's.
bool view_path_of_copy(char path[PATH_MAX]);

// No original shows there from now on.
void view_hide(const char *path);
// That original shows there too.
void view_show(const char *path, const char *original);
// The originals that showed at and below one path show at the other instead.
void view_move(const struct place *from, const struct place *to);

struct entry {
    char *name;
    ino_t inode;
    unsigned char type;
};

// Whether the kernel's list of a folder would be wrong.
bool view_is_merged(const struct place *folder);
// An stb_ds array, with "." and "..".
struct entry *view_list(const struct place *folder);
void view_free_list(struct entry *entries);
