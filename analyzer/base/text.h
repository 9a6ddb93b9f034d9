// Building sentences, and the way that they spell sizes, counts and times.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Owns every string made through it.
struct texts {
    char **strings;
};

void texts_deinit(struct texts *texts);

const char *text_format(struct texts *texts, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Small enough to return by value, so that it can be used inside a call: as_bytes(size).text.
struct figure {
    char text[40];
};

struct figure as_bytes(double bytes);       // "512 B", "1.0 MiB", "298 MiB"
struct figure as_mebibytes(uint64_t bytes); // "1024 MiB", as nvidia-smi would show it
struct figure as_count(uint64_t count);     // "2,917"
struct figure as_roughly(double count);     // "2,900"
struct figure as_duration(double seconds);  // "40 seconds", "3 hours"
// A time on an axis that is `span` seconds long: "1.25 s", "12.5 min".
struct figure as_time(double seconds, double span);

// "s", unless the count is 1.
const char *plural(uint64_t count);

bool ends_with(const char *text, const char *suffix);
// The size of as many whole characters as fit in `room` bytes.
size_t text_size_within(const char *text, size_t room);
