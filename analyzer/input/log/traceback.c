#include "analyzer/input/log/traceback.h"

#include <ctype.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/log/log_formats.h"
#include "schema/tables.h"

#define LONGEST_SOURCE 240
#define MOST_BREAKS 3
#define FILE_START "File \""
#define FILE_END "\","

void traceback_clear(struct traceback *traceback) {
    FOR_EACH (line, traceback->lines) {
        free(line->file);
        free(line->function);
        free(line->source);
    }
    arrfree(traceback->lines);
    free(traceback->wrapped);
    *traceback = (struct traceback){0};
}

static char *trimmed_copy(const char *text) {
    text += strspn(text, " ");
    size_t size = strnlen(text, LONGEST_SOURCE);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return strndup(text, size);
}

// `File "train.py", line 12, in main`. False if it is not all there.
static bool add_frame(struct traceback *traceback, const char *file) {
    file += strlen(FILE_START);
    const char *end = strstr(file, FILE_END);
    uint32_t number;
    int size = 0;
    // NOLINTNEXTLINE(cert-err34-c): a number that overflows is only a wrong line
    if (!end || sscanf(end, FILE_END " line %u , in%n", &number, &size) != 1 || !size)
        return false;
    if (arrlen(traceback->lines) >= TRACE_MAX_STACK_DEPTH)
        return true;
    struct traceback_line frame = {strndup(file, MIN((size_t)(end - file), PATH_MAX)),
                                   trimmed_copy(end + size), NULL, number};
    arrput(traceback->lines, frame);
    traceback->awaits_source = true;
    return true;
}

void traceback_add_line(struct traceback *traceback, const char *line) {
    const char *file = find_words(line, FILE_START);
    AUTO_FREE char *start = traceback->wrapped;
    AUTO_FREE char *joined = NULL;
    traceback->wrapped = NULL;
    traceback->breaks = file ? 0 : traceback->breaks + 1;
    if (!file && start && asprintf(&joined, "%s%s", start, line) > 0)
        file = joined;
    if (file) {
        traceback->awaits_source = false;
        if (!add_frame(traceback, file) && traceback->breaks < MOST_BREAKS)
            traceback->wrapped = strndup(file, PATH_MAX);
    } else if (find_words(line, "Traceback (most")) {
        traceback_clear(traceback);
    } else if (traceback->awaits_source) {
        // The rest of a function's name may come between.
        const char *indent = strstr(line, "    ");
        if (indent)
            arrlast(traceback->lines).source = trimmed_copy(indent);
        traceback->awaits_source = !indent && !strchr(line, ' ');
    }
}
