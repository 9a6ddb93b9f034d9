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
    free(traceback->heading.file);
    free(traceback->heading.function);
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

static void set_heading(struct traceback *traceback, char *file, const char *function) {
    free(traceback->heading.file);
    free(traceback->heading.function);
    traceback->heading = (struct traceback_line){
        .file = file, .function = strndup(function, MIN(strcspn(function, "("), LONGEST_SOURCE))};
}

// "Cell In[7], line 3", "Input In [7], in …" or "<ipython-input-7-…> in …"; or a file's
// "File ~/model.py:12, in Net.forward(self)" or "/env/model.py in forward(self)".
static bool read_ipython_heading(struct traceback *traceback, const char *line) {
    static const char *const CELLS[] = {"Cell In[", "Cell In [", "Input In [", "<ipython-input-"};
    char *cell = NULL;
    for (size_t i = 0; i < COUNT_OF(CELLS) && !cell; i++)
        if (starts_with(line, CELLS[i]) &&
            asprintf(&cell, "cell %lu", strtoul(line + strlen(CELLS[i]), NULL, 10)) < 0)
            return false;
    const char *path = starts_with(line, "File ") ? line + strlen("File ") : line;
    const char *end = !cell && *path && strchr("/~", *path) ? strstr(path, ".py") : NULL;
    if (!cell && !end)
        return false;
    const char *function = strstr(line, " in ");
    set_heading(traceback,
                cell ?: strndup(path, MIN((size_t)(end - path) + strlen(".py"), PATH_MAX)),
                function ? function + strlen(" in ") : "");
    return true;
}

// "----> 3 net(batch)", under a heading.
static bool read_ipython_line(struct traceback *traceback, const char *line) {
    const char *arrow = line + strspn(line, "-");
    if (!traceback->heading.file || arrow == line || *arrow != '>' ||
        arrlen(traceback->lines) >= TRACE_MAX_STACK_DEPTH)
        return false;
    char *source = NULL;
    traceback->heading.line = (uint32_t)strtoul(arrow + 1, &source, 10);
    traceback->heading.source = trimmed_copy(source);
    arrput(traceback->lines, traceback->heading);
    traceback->heading = (struct traceback_line){0};
    return true;
}

void traceback_add_line(struct traceback *traceback, const char *line) {
    if (!traceback->wrapped &&
        (read_ipython_line(traceback, line) || read_ipython_heading(traceback, line)))
        return;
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
