#include "tracer/stacks/source_line.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "schema/basics.h"

#define MAX_FILE_BYTES (16 * MIB)
#define INDENT " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool begins_another_scope(const char *code) {
    static const char *const OPENERS[] = {"def ", "async def ",  "class ",
                                          "@",    "if __name__", "except"};
    for (size_t i = 0; i < COUNT_OF(OPENERS); i++)
        if (starts_with(code, OPENERS[i]))
            return true;
    return false;
}

static bool nothing_follows(FILE *file, size_t indent) {
    AUTO_FREE char *text = NULL;
    for (size_t size = 0; getline(&text, &size, file) >= 0;) {
        size_t next_indent = strspn(text, INDENT);
        const char *code = text + next_indent;
        bool is_blank_or_continuation = strchr("#\r\n)]}", *code) || next_indent > indent;
        if (!is_blank_or_continuation)
            return next_indent < indent && begins_another_scope(code);
    }
    return true;
}

struct source_line source_line_read(const char *path, uint32_t line) {
    struct source_line source = {.text = ""};
    struct stat status;
    // Opening a pipe or a terminal could wait for ever, or take the job's input.
    if (!line || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > MAX_FILE_BYTES)
        return source;
    FILE *file = fopen(path, "re");
    if (!file)
        return source;
    AUTO_FREE char *text = NULL;
    for (size_t size = 0; line && getline(&text, &size, file) >= 0;)
        line--;
    if (!line) {
        const char *start = text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
        snprintf(source.text, sizeof source.text, "%.*s", (int)strcspn(start, "\r\n"), start);
        source.is_last_statement = nothing_follows(file, strspn(start, INDENT));
    }
    fclose(file);
    return source;
}
