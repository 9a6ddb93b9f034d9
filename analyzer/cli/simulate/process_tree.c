#include "analyzer/cli/simulate/process_tree.h"

#include <glob.h>
#include <stdio.h>

#include "analyzer/base/containers.h"

static int64_t own_bytes(pid_t process) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/smaps_rollup", process);
    FILE *file = fopen(text, "re");
    int64_t kib = 0;
    while (file && !kib && fgets(text, sizeof text, file))
        kib = starts_with(text, "Pss:") ? strtoll(text + strlen("Pss:"), NULL, 10) : 0;
    if (file)
        fclose(file);
    return kib * (int64_t)KIB;
}

static void add_children(pid_t process, pid_t **all) {
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/*/children", process);
    glob_t lists = {0};
    glob(text, GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        while (list && fscanf(list, "%15s", text) == 1)
            arrput(*all, (pid_t)strtol(text, NULL, 10));
        if (list)
            fclose(list);
    }
    globfree(&lists);
}

int64_t process_tree_bytes(pid_t root) {
    pid_t *waiting = NULL;
    int64_t bytes = 0;
    for (arrput(waiting, root); arrlen(waiting);) {
        pid_t process = arrpop(waiting);
        bytes += own_bytes(process);
        add_children(process, &waiting);
    }
    arrfree(waiting);
    return bytes;
}
