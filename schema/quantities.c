#include "schema/quantities.h"

#include <strings.h>

#include "schema/basics.h"

#define LARGEST 0x1p62

struct unit {
    const char *suffix;
    double size;
};

static bool parse(const char *text, const struct unit *units, uint64_t *value) {
    text += strspn(text, " ");
    char *suffix;
    double number = strtod(text, &suffix);
    // strtod would take a sign, "inf" and hexadecimal too.
    if (suffix == text || !strchr(".0123456789", *text) || strpbrk(text, "xX"))
        return false;
    for (suffix += strspn(suffix, " "); units->suffix; units++) {
        if (strcasecmp(suffix, units->suffix) == 0 && number * units->size < LARGEST) {
            *value = (uint64_t)(number * units->size + 0.5);
            return true;
        }
    }
    return false;
}

bool parse_bytes(const char *text, uint64_t *bytes) {
    static const struct unit UNITS[] = {
        {"", 1},     {"B", 1},     {"KiB", KIB}, {"MiB", MIB},     {"GiB", GIB}, {"TiB", KIB * GIB},
        {"K", KIB},  {"M", MIB},   {"G", GIB},   {"T", KIB * GIB}, {"KB", 1e3},  {"MB", 1e6},
        {"GB", 1e9}, {"TB", 1e12}, {0}};
    return parse(text, UNITS, bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds) {
    static const struct unit UNITS[] = {{"us", 1e3},   {"ms", 1e6},   {"s", 1e9}, {"m", 60e9},
                                        {"min", 60e9}, {"h", 3600e9}, {0}};
    return parse(text, UNITS, nanoseconds);
}

bool parse_count(const char *text, uint64_t *count) {
    return !strchr(text, '.') && parse(text, (const struct unit[]){{"", 1}, {0}}, count);
}
