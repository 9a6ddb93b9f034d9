#include "tracer/core/host_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "schema/basics.h"

#define TEXT_BYTES 8192

// The two versions of control groups.
static const struct controller {
    const char *heading; // in /proc/self/cgroup
    const char *mount;
    const char *limit;
    const char *usage;
    const char *caches[2];
} CONTROLLERS[] = {
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
    {"0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\nactive_file ", "\ninactive_file "}},
};

struct group {
    const struct controller *controller;
    char folder[PATH_MAX / 2];
    uint64_t limit;
};

// Empty if it cannot be read.
static const char *read_text(const char *folder, const char *name, char *text, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[MAX(count, 0)] = '\0';
    return text;
}

static uint64_t number_after(const char *text, const char *words) {
    const char *found = strstr(text, words);
    return found ? strtoull(found + strlen(words), NULL, 10) : 0;
}

uint64_t host_memory_bytes(void) {
    char text[128];
    return number_after(read_text("/proc/self", "statm", text, sizeof text), " ") *
           (uint64_t)sysconf(_SC_PAGESIZE);
}

// A limit on any group above the job's own holds too. A container may see only some of them.
static void find_tightest(const struct controller *controller, struct group *tightest) {
    char text[TEXT_BYTES];
    const char *own =
        strstr(read_text("/proc/self", "cgroup", text, sizeof text), controller->heading);
    if (!own)
        return;
    own += strlen(controller->heading);
    struct group group = {.controller = controller};
    snprintf(group.folder, sizeof group.folder, "%s%.*s", controller->mount,
             (int)strcspn(own, "\n"), own);
    for (; strlen(group.folder) >= strlen(controller->mount); *strrchr(group.folder, '/') = '\0') {
        group.limit =
            number_after(read_text(group.folder, controller->limit, text, sizeof text), "");
        if (group.limit && group.limit < tightest->limit)
            *tightest = group;
    }
}

static uint64_t free_in(const struct group *group) {
    char text[TEXT_BYTES];
    uint64_t used =
        number_after(read_text(group->folder, group->controller->usage, text, sizeof text), "");
    // The kernel takes long to sum these up, and they matter only near the limit.
    if (used > group->limit / 2) {
        read_text(group->folder, "memory.stat", text, sizeof text);
        for (size_t i = 0; i < COUNT_OF(group->controller->caches); i++)
            used -= MIN(used, number_after(text, group->controller->caches[i]));
    }
    return group->limit - MIN(group->limit, used);
}

struct host_room host_memory_room(void) {
    static struct group group;
    char text[256];
    read_text("/proc", "meminfo", text, sizeof text);
    struct host_room machine = {number_after(text, "MemTotal:") * KIB,
                                number_after(text, "MemAvailable:") * KIB};
    if (!strstr(text, "MemAvailable:"))
        return (struct host_room){0};
    if (!group.limit) {
        group.limit = machine.limit;
        for (size_t i = 0; i < COUNT_OF(CONTROLLERS); i++)
            find_tightest(&CONTROLLERS[i], &group);
    }
    uint64_t left = group.controller ? free_in(&group) : UINT64_MAX;
    return left < machine.free ? (struct host_room){group.limit, left} : machine;
}
