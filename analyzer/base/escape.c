#include "analyzer/base/escape.h"

#include <stdbool.h>
#include <stdio.h>

#include "analyzer/base/containers.h"

size_t decode_utf8(const char *text, uint32_t *point) {
    const uint8_t *bytes = (const uint8_t *)text;
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    *point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= LEAST[size] && *point <= 0x10ffff && !is_surrogate ? size : 0;
}

static bool acts_on_terminal(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

enum target {
    FOR_UTF8,
    FOR_TERMINAL,
    FOR_ASCII,
    FOR_MARKUP
};

#define ARROW 0x2192
#define LONGEST_ESCAPE sizeof "\\UNNNNNNNN"

static char *escape(const char *text, enum target target) {
    char *escaped = zeroed_array(strlen(text) + 1, LONGEST_ESCAPE);
    char *out = escaped;
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t point;
        size_t size = decode_utf8((const char *)at, &point);
        // XML forbids these two.
        bool is_no_character = target == FOR_MARKUP && (point | 1) == 0xffff;
        if (!size || is_no_character || (target != FOR_UTF8 && acts_on_terminal(point))) {
            out += snprintf(out, LONGEST_ESCAPE, "\\x%02x", *at++);
            continue;
        }
        if (target == FOR_ASCII && point == ARROW)
            out = stpcpy(out, "->");
        else if (target == FOR_ASCII && size > 1)
            out += snprintf(out, LONGEST_ESCAPE, point > 0xffff ? "\\U%08x" : "\\u%04x", point);
        else if (target == FOR_MARKUP && (point == '<' || point == '>' || point == '&'))
            out = stpcpy(out, point == '<' ? "&lt;" : point == '>' ? "&gt;" : "&amp;");
        else
            out = mempcpy(out, at, size);
        at += size;
    }
    return escaped;
}

char *escape_invalid_utf8(const char *text) {
    return escape(text, FOR_UTF8);
}

char *escape_for_terminal(const char *text) {
    return escape(text, FOR_TERMINAL);
}

char *escape_for_ascii(const char *text) {
    return escape(text, FOR_ASCII);
}

char *escape_for_markup(const char *text) {
    return escape(text, FOR_MARKUP);
}
