#include "tracer/stacks/source_line.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "schema/basics.h"

// Of one file, and of all that are kept together.
#define MAX_FILE_BYTES (16 * MIB)
#define KEPT_FILES 8
#define LINES_PER_INDEX_ENTRY 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source_file {
    struct stat status;
    char *text;
    uint32_t *index; // where every sixteenth line starts
    uint32_t line_count;
};

// The latest first.
static struct source_file kept[KEPT_FILES];

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

static void source_file_deinit(struct source_file *file) {
    free(file->text);
    free(file->index);
    *file = (struct source_file){0};
}

static struct source_file source_file_load(const char *path, const struct stat *status) {
    size_t size = (size_t)status->st_size;
    struct source_file file = {*status, calloc(size + 1, 1),
                               malloc((size / LINES_PER_INDEX_ENTRY + 1) * sizeof *file.index), 0};
    FILE *stream = file.text && file.index ? fopen(path, "re") : NULL;
    if (!stream)
        return file;
    file.text[fread(file.text, 1, size, stream)] = '\0';
    fclose(stream);
    const char *line = file.text + (starts_with(file.text, BYTE_ORDER_MARK) ? 3 : 0);
    for (; *line; line = next_line(line), file.line_count++)
        if (file.line_count % LINES_PER_INDEX_ENTRY == 0)
            file.index[file.line_count / LINES_PER_INDEX_ENTRY] = (uint32_t)(line - file.text);
    return file;
}

static bool is_unchanged(const struct stat *old, const struct stat *now) {
    return old->st_dev == now->st_dev && old->st_ino == now->st_ino &&
           old->st_size == now->st_size && old->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           old->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static const struct source_file *find_file(const char *path, const struct stat *status) {
    size_t at = 0;
    while (at < KEPT_FILES - 1 && !is_unchanged(&kept[at].status, status))
        at++;
    if (!is_unchanged(&kept[at].status, status)) {
        source_file_deinit(&kept[at]);
        kept[at] = source_file_load(path, status);
    }
    struct source_file found = kept[at];
    memmove(kept + 1, kept, at * sizeof *kept);
    kept[0] = found;
    uint64_t bytes = 0;
    for (struct source_file *file = kept; file < kept + KEPT_FILES; file++)
        if ((bytes += (uint64_t)file->status.st_size) > MAX_FILE_BYTES)
            source_file_deinit(file);
    return kept;
}

struct source_line source_line_read(const char *path, uint32_t line) {
    struct source_line source = {.text = ""};
    struct stat status;
    // Opening a pipe or a terminal could wait for ever, or take the job's input.
    if (!line || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > MAX_FILE_BYTES)
        return source;
    const struct source_file *file = find_file(path, &status);
    if (line-- > file->line_count)
        return source;
    const char *start = file->text + file->index[line / LINES_PER_INDEX_ENTRY];
    for (line %= LINES_PER_INDEX_ENTRY; line; line--)
        start = next_line(start);
    snprintf(source.text, sizeof source.text, "%.*s", (int)strcspn(start, "\r\n"), start);
    return source;
}
