#include "analyzer/output/markdown.h"

#include "analyzer/base/escape.h"
#include "schema/basics.h"

static void put_prose(const char *text, FILE *out) {
    AUTO_FREE char *safe = escape_for_markup(text);
    for (const char *at = safe; *at; at++) {
        bool starts_link =
            starts_with(at, "://") || (at - safe >= 3 && starts_with(at - 3, "www."));
        if (starts_link || strchr("\\`*_[]#|~$@", *at))
            putc('\\', out);
        putc(*at, out);
    }
}

// Between more backticks than it has in a row.
static void put_code(const char *text, FILE *out) {
    AUTO_FREE char *safe = escape_for_terminal(text + strspn(text, " "));
    size_t longest = 0;
    for (const char *at = safe; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    for (int end = 0; end < 2; end++) {
        for (size_t i = 0; i <= longest; i++)
            putc('`', out);
        if (!end)
            fprintf(out, longest ? " %s " : "%s", safe);
    }
}

void markdown_title(const char *label, const char *text, FILE *out) {
    fprintf(out, "%s %s", *label ? "####" : "###", label);
    put_prose(text, out);
    putc('\n', out);
}

void markdown_row(const char *label, const char *text, bool is_code, FILE *out) {
    fprintf(out, *label ? "- **%s** " : "  - %s", label);
    (is_code ? put_code : put_prose)(text, out);
    putc('\n', out);
}
