#include "analyzer/sandbox/files/large_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/changes.h"

// Marks a descriptor that the job takes for writable. On one for reading, the flag does nothing.
#define MEANT_WRITABLE O_DSYNC

static struct large_file {
    char *original;
    char *copy; // a second name for it, which the job cannot remove; NULL while there is none
} * files;

static struct large_file *find_file(const char *original) {
    FOR_EACH (file, files)
        if (strcmp(file->original, original) == 0)
            return file;
    return NULL;
}

uint64_t large_file_open(const struct place *place, uint64_t flags) {
    if (!find_file(place->original))
        arrput(files, ((struct large_file){strdup(place->original), NULL}));
    return (flags & ~(uint64_t)(O_ACCMODE | O_CREAT)) | O_RDONLY | MEANT_WRITABLE;
}

static void interrupt(struct tracee *tracee) {
    tracee->has_stale_files = true;
    ptrace(PTRACE_INTERRUPT, tracee->thread, 0, 0);
}

static void second_name_of(const struct large_file *file, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/large-%td", settings.scratch, file - files);
}

void large_file_note_copy(const struct place *place) {
    struct large_file *file = find_file(place->original);
    char name[PATH_MAX];
    if (!file || file->copy)
        return;
    second_name_of(file, name);
    bool has_name = strcmp(name, place->copy) == 0 || link(place->copy, name) == 0;
    file->copy = strdup(has_name ? name : place->copy);
    tracees_visit(interrupt);
}

static int make_copy(struct large_file *file) {
    if (file->copy)
        return 0;
    struct place place;
    path_join(place.path, file->original, "");
    view_path_of(place.path);
    if (view_find(&place, true) || strcmp(place.real, file->original) != 0) {
        // The job has removed it since.
        path_join(place.original, file->original, "");
        second_name_of(file, place.copy);
        if (stat(file->original, &place.status) != 0)
            return -errno;
    }
    int result = change_copy(&place, true);
    if (!result)
        large_file_note_copy(&place);
    return result;
}

static struct large_file *file_of_descriptor(const struct tracee *tracee, int descriptor) {
    char path[PATH_MAX];
    return files && path_read_link(tracee_descriptor(tracee, descriptor).text, path)
               ? find_file(path)
               : NULL;
}

static bool is_meant_writable(const struct tracee *tracee, int descriptor) {
    return tracee_descriptor_number(tracee, descriptor, "flags:") & MEANT_WRITABLE;
}

static int64_t open_in_job(struct tracee *tracee, const char *path, uint64_t flags) {
    uint64_t address = tracee_lend(tracee, path, strlen(path) + 1);
    return TRACEE_CALL(tracee, SYS_openat, (uint64_t)AT_FDCWD, address, flags | O_CLOEXEC);
}

static void replace_descriptor(struct tracee *tracee, int descriptor) {
    const struct large_file *file = file_of_descriptor(tracee, descriptor);
    if (!file || !file->copy)
        return;
    uint64_t flags = (uint64_t)tracee_descriptor_number(tracee, descriptor, "flags:");
    uint64_t offset = (uint64_t)tracee_descriptor_number(tracee, descriptor, "pos:");
    int64_t new = open_in_job(tracee, file->copy,
                              (flags & O_APPEND) | (flags & MEANT_WRITABLE ? O_RDWR : O_RDONLY));
    if (new < 0)
        return;
    TRACEE_CALL(tracee, SYS_lseek, (uint64_t) new, offset, SEEK_SET);
    TRACEE_CALL(tracee, SYS_dup3, (uint64_t) new, (uint64_t)descriptor, flags & O_CLOEXEC);
    TRACEE_CALL(tracee, SYS_close, (uint64_t) new);
}

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct large_file *file;
};

// An stb_ds array of the shared ones. A line is "START-END r--s OFFSET DEVICE INODE PATH".
static struct mapping *find_mappings(const struct tracee *tracee) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/maps", tracee->thread);
    FILE *maps = files ? fopen(path.text, "re") : NULL;
    struct mapping *mappings = NULL;
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        char *at = line;
        line[strcspn(line, "\n")] = '\0';
        struct mapping mapping = {.start = strtoull(at, &at, 16)};
        mapping.end = strtoull(at + 1, &at, 16);
        if (!starts_with(at, " r--s ") || !strchr(at, '/'))
            continue;
        mapping.offset = strtoull(at + strlen(" r--s "), &at, 16);
        if ((mapping.file = find_file(strchr(at, '/'))))
            arrput(mappings, mapping);
    }
    if (maps)
        fclose(maps);
    return mappings;
}

// With no copy, what is written stays in the process's own memory.
static bool replace_mapping(struct tracee *tracee, const struct mapping *mapping) {
    const struct large_file *file = mapping->file;
    int64_t new = open_in_job(tracee, file->copy ?: file->original, file->copy ? O_RDWR : O_RDONLY);
    if (new < 0)
        return false;
    int64_t address = TRACEE_CALL(
        tracee, SYS_mmap, mapping->start, mapping->end - mapping->start, PROT_READ | PROT_WRITE,
        MAP_FIXED | (file->copy ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE), (uint64_t) new,
        mapping->offset);
    TRACEE_CALL(tracee, SYS_close, (uint64_t) new);
    return address > 0;
}

void large_files_replace(struct tracee *tracee) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd", tracee->thread);
    DIR *descriptors = opendir(path.text);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        if (*entry->d_name != '.')
            replace_descriptor(tracee, (int)strtol(entry->d_name, NULL, 10));
    if (descriptors)
        closedir(descriptors);
    struct mapping *mappings = find_mappings(tracee);
    FOR_EACH (mapping, mappings)
        if (mapping->file->copy)
            replace_mapping(tracee, mapping);
    arrfree(mappings);
    tracee->has_stale_files = false;
}

int large_file_prepare_write(struct tracee *tracee, int descriptor) {
    struct large_file *file = file_of_descriptor(tracee, descriptor);
    if (!file || !is_meant_writable(tracee, descriptor))
        return 0;
    int result = make_copy(file);
    if (!result)
        large_files_replace(tracee);
    return result;
}

int64_t large_file_map(struct tracee *tracee, const struct call *call) {
    int descriptor = (int)argument_or(tracee, call->first.folder, 0);
    const struct large_file *file = file_of_descriptor(tracee, descriptor);
    if (file && file->copy)
        replace_descriptor(tracee, descriptor);
    else if (file && is_meant_writable(tracee, descriptor))
        tracee->arguments[2] &= ~(uint64_t)PROT_WRITE;
    return PROCEED;
}

bool large_file_mend_fault(struct tracee *tracee) {
    siginfo_t info;
    if (!files || ptrace(PTRACE_GETSIGINFO, tracee->thread, 0, &info) != 0 ||
        info.si_code != SEGV_ACCERR)
        return false;
    // Another thread may have replaced the mapping since the fault.
    bool is_mended = tracee->has_stale_files;
    struct mapping *mappings = find_mappings(tracee);
    FOR_EACH (mapping, mappings) {
        if ((uint64_t)info.si_addr < mapping->start || (uint64_t)info.si_addr >= mapping->end)
            continue;
        make_copy(mapping->file);
        is_mended = replace_mapping(tracee, mapping);
    }
    arrfree(mappings);
    if (tracee->has_stale_files)
        large_files_replace(tracee);
    return is_mended;
}
