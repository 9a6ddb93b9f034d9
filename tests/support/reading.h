// Explains bytes as if they were a file that a user had named.
#pragma once

#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/explained.h"

// The report lasts until the next call. NULL if the file is refused, and `error` then says why.
static inline const struct report *try_bytes(const void *bytes, size_t size, struct error *error) {
    static struct report report;
    report_deinit(&report);
    write_file("input", bytes, size);
    struct input input = {.trace = input_is_log("input") ? NULL : "input"};
    if (!input.trace)
        arrput(input.logs, "input");
    bool is_read = explain_input(input, &report, error);
    arrfree(input.logs);
    return is_read ? &report : NULL;
}

static inline const struct report *read_text(const char *text) {
    struct error error;
    const struct report *report = try_bytes(text, strlen(text), &error);
    cr_assert(report, "%s, for:\n%.400s", error.message, text);
    return report;
}

static inline void assert_refused(const void *bytes, size_t size, const char *words) {
    struct error error;
    cr_assert(!try_bytes(bytes, size, &error), "it was read, in place of \"%s\"", words);
    assert_contains(error.message, words);
}

static inline const char *notices_of(const struct report *report) {
    const char *text = "";
    FOR_EACH (notice, report->notices)
        text = format("%s%s\n", text, *notice);
    return text;
}
