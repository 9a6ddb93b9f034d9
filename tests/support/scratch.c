#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_KEPT 4096

static char folder[] = "/tmp/vramtrace-test-XXXXXX";
static void *kept[MAX_KEPT];
static size_t kept_count;

static void *keep(void *memory) {
    cr_assert(memory && kept_count < MAX_KEPT);
    return kept[kept_count++] = memory;
}

void scratch_enter(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void scratch_leave(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    while (kept_count)
        free(kept[--kept_count]);
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "%s", path);
}

char *read_file(const char *path, size_t *size) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    cr_assert(file && stat(path, &status) == 0, "cannot read %s", path);
    char *bytes = keep(calloc(1, (size_t)status.st_size + 1));
    size_t count = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    if (size)
        *size = count;
    return bytes;
}

char *format(const char *pattern, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    int size = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return keep(size < 0 ? NULL : text);
}
