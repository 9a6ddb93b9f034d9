#include "analyzer/cli/simulate/sandbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

// mount_setattr(2), which glibc 2.28's headers lack. Its number is the same on every architecture.
#define MOUNT_SETATTR 442
#define WITH_SUBMOUNTS 0x8000
#define READ_ONLY 1
// Folders beyond these stay read-only.
#define MOST_FOLDERS 256

// Where two have the same path, the later of these is mounted on top.
enum treatment {
    CACHE,
    OVERLAID,
    KEPT
};

struct folder {
    const char *path;
    enum treatment treatment;
    int original; // opened before anything covers it
    bool is_mounted;
};

struct plan {
    struct folder *folders;
    const char **mounts;
    struct texts texts;
};

static bool is_below(const char *path, const char *folder) {
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1];
}

static bool write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (file)
        fputs(text, file);
    return file && fclose(file) == 0;
}

// In a user namespace, root would lose its right to other users' files.
static bool enter_namespaces(struct texts *texts) {
    const char *users = text_format(texts, "%u %u 1", geteuid(), geteuid());
    const char *groups = text_format(texts, "%u %u 1", getegid(), getegid());
    return (unshare(CLONE_NEWNS) == 0 ||
            (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/uid_map", users) &&
             write_text("/proc/self/setgroups", "deny") &&
             write_text("/proc/self/gid_map", groups))) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool set_read_only(const char *path, bool is_read_only, int flags) {
    uint64_t set_and_clear[4] = {is_read_only ? READ_ONLY : 0, is_read_only ? 0 : READ_ONLY};
    return syscall(MOUNT_SETATTR, AT_FDCWD, path, flags, set_and_clear, sizeof set_and_clear) == 0;
}

static void list_mounts(struct plan *plan) {
    FILE *file = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *entry; file && (entry = getmntent(file));)
        arrput(plan->mounts, text_format(&plan->texts, "%s", entry->mnt_dir));
    if (file)
        endmntent(file);
}

static bool has_submounts(const struct plan *plan, const char *folder) {
    FOR_EACH (point, plan->mounts)
        if (is_below(*point, folder))
            return true;
    return false;
}

static void add_folder(struct plan *plan, const char *given, enum treatment treatment) {
    AUTO_FREE char *path = given ? realpath(given, NULL) : NULL;
    FOR_EACH (folder, plan->folders)
        if (path && folder->treatment == treatment && strcmp(folder->path, path) == 0)
            return;
    int original = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (original >= 0)
        arrput(plan->folders, ((struct folder){text_format(&plan->texts, "%s", path), treatment,
                                               original, false}));
}

// An overlay hides the mounts below its folder, so such a folder's children get one each. The
// system's own have devices and sockets, which do not work through one.
static void add_children(struct plan *plan, const char *parent) {
    static const char *const SYSTEM[] = {"/proc", "/sys", "/dev", "/run"};
    for (size_t i = 0; i < COUNT_OF(SYSTEM); i++)
        if (strcmp(parent, SYSTEM[i]) == 0)
            return;
    DIR *children = opendir(parent);
    for (const struct dirent *child;
         children && arrlen(plan->folders) < MOST_FOLDERS && (child = readdir(children));)
        if ((child->d_type == DT_DIR || child->d_type == DT_UNKNOWN) &&
            strcmp(child->d_name, ".") != 0 && strcmp(child->d_name, "..") != 0)
            add_folder(plan, text_format(&plan->texts, "%s/%s", parent, child->d_name), OVERLAID);
    if (children)
        closedir(children);
}

static int outermost_first(const void *left, const void *right) {
    const struct folder *a = left;
    const struct folder *b = right;
    return ORDER(strlen(a->path), strlen(b->path)) ?: ORDER(a->treatment, b->treatment);
}

// The user's own folders get overlays of their own: one further up could not copy the folders on
// the way to them, which are other users'.
static void plan_folders(struct plan *plan, const struct sandbox *sandbox) {
    list_mounts(plan);
    add_folder(plan, sandbox->scratch, KEPT);
    FOR_EACH (path, sandbox->kept)
        add_folder(plan, *path, KEPT);
    FOR_EACH (path, sandbox->caches)
        add_folder(plan, *path, CACHE);
    const char *const starts[] = {".", getenv("HOME"), getenv("TMPDIR"), "/dev/shm", "/"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        add_folder(plan, starts[i], OVERLAID);
    for (size_t i = 0; i < arrlenu(plan->folders); i++)
        if (plan->folders[i].treatment == OVERLAID && has_submounts(plan, plan->folders[i].path))
            add_children(plan, plan->folders[i].path);
    SORT(plan->folders, outermost_first);
}

static const char *path_of(int descriptor, struct texts *texts) {
    return text_format(texts, "/proc/self/fd/%d", descriptor);
}

static bool overlay(const struct folder *folder, int store, struct texts *texts) {
    const char *upper = text_format(texts, "%s/upper-%d", path_of(store, texts), folder->original);
    const char *work = text_format(texts, "%s/work-%d", path_of(store, texts), folder->original);
    const char *layers = text_format(texts, "lowerdir=%s,upperdir=%s,workdir=%s",
                                     path_of(folder->original, texts), upper, work);
    return mkdir(upper, S_IRWXU) == 0 && mkdir(work, S_IRWXU) == 0 &&
           (mount("overlay", folder->path, "overlay", 0,
                  text_format(texts, "%s,userxattr", layers)) == 0);
}

// A folder for the overlays' files, on the disk or in memory; -1 if there can be none.
static int create_store(const char *path, bool is_in_memory) {
    return mkdir(path, S_IRWXU) == 0 &&
                   (!is_in_memory || mount("tmpfs", path, "tmpfs", 0, "mode=700") == 0)
               ? open(path, O_PATH | O_CLOEXEC)
               : -1;
}

// A container's own overlay, or NFS, cannot hold an overlay's files. Memory can.
static bool mount_folders(struct plan *plan, const char *scratch) {
    struct texts *texts = &plan->texts;
    int on_disk = create_store(text_format(texts, "%s/disk", scratch), false);
    int in_memory = create_store(text_format(texts, "%s/memory", scratch), true);
    bool has_overlay = false;
    FOR_EACH (folder, plan->folders) {
        if (folder->treatment != OVERLAID) {
            folder->is_mounted = mount(path_of(folder->original, texts), folder->path, NULL,
                                       MS_BIND | MS_REC, NULL) == 0;
        } else if (!has_submounts(plan, folder->path)) {
            folder->is_mounted =
                overlay(folder, on_disk, texts) || overlay(folder, in_memory, texts);
            has_overlay |= folder->is_mounted;
        }
    }
    return has_overlay;
}

static void hide_real_devices(void) {
    glob_t devices = {0};
    glob("/dev/nvidia*", 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        mount("/dev/null", devices.gl_pathv[i], NULL, MS_BIND, NULL);
    globfree(&devices);
}

static bool protect_the_rest(const struct plan *plan) {
    if (!set_read_only("/", true, WITH_SUBMOUNTS))
        return false;
    set_read_only("/proc", false, 0);
    FOR_EACH (folder, plan->folders)
        if (folder->is_mounted)
            set_read_only(folder->path, false, 0);
    return true;
}

bool sandbox_enter(const struct sandbox *sandbox, struct error *error) {
    struct plan plan = {0};
    AUTO_FREE char *working = getcwd(NULL, 0);
    const char *step = "make a mount namespace";
    bool is_done = working && enter_namespaces(&plan.texts);
    if (is_done) {
        step = "mount an overlay";
        plan_folders(&plan, sandbox);
        hide_real_devices();
        is_done = mount_folders(&plan, sandbox->scratch);
    }
    if (is_done) {
        step = "make the other mounts read-only";
        is_done = protect_the_rest(&plan) && chdir(working) == 0;
    }
    if (!is_done)
        fail(error,
             "the job's files cannot be protected here (cannot %s: %s). That takes Linux 5.12, and "
             "user namespaces or root. A simulated run saves made-up weights; to run it all the "
             "same, in a copy of your work, give --no-sandbox",
             step, strerror(errno));
    arrfree(plan.folders);
    arrfree(plan.mounts);
    texts_deinit(&plan.texts);
    return is_done;
}
