#include "analyzer/sandbox/files/view.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/base/tracee.h"

// A tree of the paths where something other than the real file of that name shows.
struct node {
    char *name;
    struct node *parent;
    struct child {
        char *key;
        struct node *value;
    } * children;
    bool is_overridden; // otherwise the original is in the parent's original
    char *original;     // NULL for none
};

static struct node root;
static struct child *moved; // by their originals
static char copies[PATH_MAX];

static struct node *child_of(struct node *node, const char *name) {
    return node->children ? shget(node->children, name) : NULL;
}

// The node of a path, or NULL. `original` may be NULL.
static struct node *find_node(const char *path, bool creates, char *original) {
    char names[PATH_MAX];
    path_join(names, path, "");
    struct node *node = &root;
    const char *base = "/";
    size_t rest = 0;
    for (char *next = names, *name; node && (name = strtok_r(next, "/", &next));) {
        struct node *parent = node;
        node = child_of(parent, name);
        if (!node && creates) {
            node = zeroed_array(1, sizeof *node);
            *node = (struct node){.name = strdup(name), .parent = parent};
            shput(parent->children, node->name, node);
        }
        if (node && node->is_overridden)
            base = node->original, rest = (size_t)(name - names) + strlen(name);
    }
    if (original && !(base && path_join(original, base, path[1] ? path + rest : "")))
        *original = '\0';
    return node;
}

static void clear_node(struct node *top) {
    struct node **nodes = NULL;
    arrput(nodes, top);
    while (arrlen(nodes)) {
        struct node *node = arrpop(nodes);
        for (ptrdiff_t i = 0; i < shlen(node->children); i++)
            arrput(nodes, node->children[i].value);
        shfree(node->children);
        if (node->original && shget(moved, node->original) == node)
            (void)shdel(moved, node->original);
        free(node->original);
        node->original = NULL;
        if (node != top) {
            free(node->name);
            free(node);
        }
    }
    arrfree(nodes);
}

static struct node * override(const char *path, const char *original) {
    struct node *node = find_node(path, true, NULL);
    clear_node(node);
    node->is_overridden = true;
    node->original = *original ? strdup(original) : NULL;
    return node;
}

void view_hide(const char *path) {
    override(path, "");
}

void view_show(const char *path, const char *original) {
    override(path, original);
}

static bool has_original(const struct place *place) {
    struct stat status;
    return lstat(place->original, &status) == 0;
}

// Most renames are of the job's own files, and must not add to the tree.
void view_move(const struct place *from, const struct place *to) {
    if (!has_original(from) && !has_original(to) && !find_node(from->path, false, NULL) &&
        !find_node(to->path, false, NULL))
        return;
    struct node *old = find_node(from->path, true, NULL);
    struct node *new = override(to->path, has_original(from) ? from->original : "");
    new->children = old->children;
    old->children = NULL;
    for (ptrdiff_t i = 0; i < shlen(new->children); i++)
        new->children[i].value->parent = new;
    view_hide(from->path);
    if (new->original)
        shput(moved, new->original, new);
}

int view_init(void) {
    sh_new_strdup(moved);
    path_join(copies, settings.scratch, "/files");
    view_hide(settings.scratch);
    int result = path_create_folders(copies, S_IRWXU);
    // So that every folder on the way to one with copies has a copy.
    FOR_EACH (folder, settings.downloads) {
        char path[PATH_MAX];
        path_join(path, copies, folder->path);
        result = result ?: path_create_folders(path, S_IRWXU);
        view_hide(folder->staging);
    }
    return result;
}

bool view_path_of_copy(char path[PATH_MAX]) {
    const char *rest = path_below(path, copies);
    if (rest)
        return path_join(path, "/", rest);
    FOR_EACH (folder, settings.downloads)
        if ((rest = path_below(path, folder->staging)))
            return path_join(path, folder->path, rest);
    return false;
}

void view_path_of(char path[PATH_MAX]) {
    if (view_path_of_copy(path) || !shlen(moved))
        return;
    char folder[PATH_MAX];
    path_join(folder, path, "");
    while (folder[1] && !shget(moved, folder))
        path_cut_last(folder);
    const struct node *node = shget(moved, folder);
    if (!node)
        return;
    path_join(path, "/", path + strlen(folder));
    for (; node->parent; node = node->parent) {
        snprintf(folder, sizeof folder, "/%s", node->name);
        path_join(path, folder, path[1] ? path : "");
    }
}

static enum layer layer_of(const char *path) {
    const char *in_proc = path_below(path, "/proc");
    if (settings.keeps_all_files || path_below(path, settings.scratch) ||
        (in_proc && *in_proc && tracee_find((pid_t)strtol(in_proc + 1, NULL, 10))))
        return LAYER_KEPT;
    if (in_proc || path_below(path, "/sys"))
        return LAYER_KERNEL;
    FOR_EACH (folder, settings.kept)
        if (path_below(path, *folder))
            return LAYER_KEPT;
    return LAYER_ORIGINAL;
}

static bool find_copy(struct place *place) {
    FOR_EACH (folder, settings.downloads)
        if (path_below(place->path, folder->path))
            return path_join(place->copy, folder->staging, path_below(place->path, folder->path));
    return path_join(place->copy, copies, path_below(place->path, "/"));
}

int view_find(struct place *place, bool may_have_copy) {
    place->layer = layer_of(place->path);
    place->has_copy = false;
    *place->original = *place->copy = '\0';
    if (place->layer != LAYER_ORIGINAL) {
        path_join(place->real, place->path, "");
        place->exists = lstat(place->real, &place->status) == 0;
        return place->exists || errno == ENOENT ? 0 : -errno;
    }
    find_node(place->path, false, place->original);
    if (!find_copy(place))
        return -ENAMETOOLONG;
    struct stat copy = {0};
    place->has_copy = may_have_copy && lstat(place->copy, &copy) == 0;
    place->copy_modified = copy.st_mtim;
    bool shows_original = lstat(place->original, &place->status) == 0;
    if (!shows_original && !place->has_copy && errno != ENOENT && errno != ENOTDIR)
        return -errno;
    if (place->has_copy && !(S_ISDIR(copy.st_mode) && S_ISDIR(place->status.st_mode)))
        shows_original = false;
    place->exists = shows_original || place->has_copy;
    place->layer = shows_original ? LAYER_ORIGINAL : LAYER_COPY;
    place->status = shows_original ? place->status : copy;
    path_join(place->real, shows_original ? place->original : place->copy, "");
    return 0;
}

bool view_is_merged(const struct place *folder) {
    const struct node *node = *folder->copy ? find_node(folder->path, false, NULL) : NULL;
    return (folder->layer == LAYER_ORIGINAL && folder->has_copy) || (node && shlen(node->children));
}

struct list {
    struct entry *entries;
    struct child *names; // with no values
};

static void add_entry(struct list *list, const char *name, ino_t inode, unsigned char type) {
    if (shgeti(list->names, name) >= 0)
        return;
    arrput(list->entries, ((struct entry){strdup(name), inode, type}));
    shput(list->names, arrlast(list->entries).name, NULL);
}

// Leaves out the names that `node` overrides. It may be NULL.
static void add_folder(struct list *list, const char *path, struct node *node) {
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const struct node *child = node ? child_of(node, entry->d_name) : NULL;
        if (!child || !child->is_overridden)
            add_entry(list, entry->d_name, entry->d_ino, entry->d_type);
    }
    if (folder)
        closedir(folder);
}

struct entry *view_list(const struct place *folder) {
    struct list list = {0};
    struct node *node = find_node(folder->path, false, NULL);
    add_folder(&list, folder->real, folder->layer == LAYER_ORIGINAL ? node : NULL);
    add_folder(&list, folder->copy, NULL);
    for (ptrdiff_t i = 0; node && i < shlen(node->children); i++) {
        const struct node *child = node->children[i].value;
        struct stat status;
        if (child->original && lstat(child->original, &status) == 0)
            add_entry(&list, child->name, status.st_ino, IFTODT(status.st_mode));
    }
    shfree(list.names);
    return list.entries;
}

void view_free_list(struct entry *entries) {
    FOR_EACH (entry, entries)
        free(entry->name);
    arrfree(entries);
}
