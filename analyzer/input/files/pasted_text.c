#include "analyzer/input/files/pasted_text.h"

#include "schema/basics.h"

static const char *const PLAIN[][2] = {
    {"\u00a0", " "}, {"\u2007", " "}, {"\u2009", " "},  {"\u202f", " "},  {"\u200b", ""},
    {"\u2018", "'"}, {"\u2019", "'"}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2013", "-"},
    {"\u2212", "-"}, {"\ufeff", ""},  {"&quot;", "\""}, {"&#39;", "'"},   {"&#x27;", "'"},
    {"&nbsp;", " "}, {"&lt;", "<"},   {"&gt;", ">"},    {"&amp;", "&"},   {"│", "|"},
    {"╒", "+"},      {"╞", "+"},      {"├", "+"},       {"╘", "+"},
};
#define FIRST_BYTES "\033&\xc2\xe2\xef"

// Returns the new end. Nothing that is put in is longer than what it replaces.
static char *replace_from(char *out) {
    for (const char *in = out; *in;) {
        size_t i = strchr(FIRST_BYTES, *in) ? 0 : COUNT_OF(PLAIN);
        while (i < COUNT_OF(PLAIN) && !starts_with(in, PLAIN[i][0]))
            i++;
        if (starts_with(in, "\033[")) {
            in += 2 + strspn(in + 2, "0123456789;:?");
            in += *in != '\0';
        } else if (i < COUNT_OF(PLAIN)) {
            in += strlen(PLAIN[i][0]);
            out = mempcpy(out, PLAIN[i][1], strlen(PLAIN[i][1]));
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return out;
}

bool pasted_text_next(struct text_lines *lines, struct text_line *line) {
    while (text_lines_next(lines, line)) {
        char *odd = strpbrk(line->text, FIRST_BYTES);
        char *end = odd ? replace_from(odd) : line->text + line->size;
        while (*line->text == '>' && strchr(" >", line->text[1]))
            line->text += 1 + (line->text[1] == ' ');
        line->size = (size_t)(end - line->text);
        if (line->size && !starts_with(line->text, "```"))
            return true;
    }
    return false;
}
