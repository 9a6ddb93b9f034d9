#include "analyzer/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "analyzer/base/containers.h"

void texts_deinit(struct texts *texts) {
    FOR_EACH (string, texts->strings)
        free(*string);
    arrfree(texts->strings);
}

const char *text_format(struct texts *texts, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return "";
    arrput(texts->strings, text);
    return text;
}

struct figure as_bytes(double bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < COUNT_OF(UNITS); unit++)
        bytes /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && fabs(bytes) < 99.95, bytes,
             UNITS[unit]);
    return figure;
}

struct figure as_mebibytes(uint64_t bytes) {
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.0f MiB", (double)bytes / MIB);
    return figure;
}

struct figure as_count(uint64_t count) {
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {""};
    char *out = figure.text;
    for (int i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

struct figure as_roughly(double count) {
    count = fmin(count, 1e18);
    double unit = count < 100 ? 1 : pow(10, floor(log10(count)) - 1);
    return as_count((uint64_t)(round(count / unit) * unit));
}

struct figure as_duration(double seconds) {
    static const struct {
        const char *name;
        double seconds;
    } UNITS[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(UNITS) && seconds >= 2 * UNITS[unit + 1].seconds)
        unit++;
    double count = seconds / UNITS[unit].seconds;
    struct figure figure = {"under a second"};
    if (count >= 1)
        snprintf(figure.text, sizeof figure.text, "%s %s%s", as_roughly(count).text,
                 UNITS[unit].name, count < 1.5 ? "" : "s");
    return figure;
}

struct figure as_time(double seconds, double span) {
    double unit = span >= 5 * 3600 ? 3600 : span >= 5 * 60 ? 60 : 1;
    int decimals = (int)fmin(fmax(2 - floor(log10(span / unit)), 0), 9);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, seconds / unit,
             unit == 1    ? "s"
             : unit == 60 ? "min"
                          : "h");
    return figure;
}

size_t text_size_within(const char *text, size_t room) {
    size_t size = strnlen(text, room);
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

bool ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text);
    return size >= strlen(suffix) && strcmp(text + size - strlen(suffix), suffix) == 0;
}
