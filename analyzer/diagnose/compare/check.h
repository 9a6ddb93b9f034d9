// A run against its limits, as a gate for CI.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// NAN where the user gave none.
struct limits {
    double growth_bytes; // a step, or with no steps a second
    double peak_bytes;
    double reserved_bytes;
    double total_bytes; // of the fullest card, with the context
    double compiles;    // after warm-up
    double warmup_steps;
    const struct report *baseline; // or NULL
    double tolerance;              // the share by which its peaks may be passed
    bool is_strict;                // what cannot be judged fails
};

enum result {
    RESULT_PASS,
    RESULT_FAIL,
    RESULT_UNKNOWN
};

struct gate {
    const char *name;
    enum result result;
    double value;
    double limit;
    const char *text;
};

struct check {
    struct report report;
    struct gate *gates; // an stb_ds array, whose text belongs to the report
    bool has_passed;
    const char *unjudged; // the gates that could not be judged; NULL if there is none
};

// False if a limit was given for something that the input does not hold. The caller deinitializes
// the check either way.
bool check_answer(const struct summary *run, struct limits limits, struct check *check,
                  struct error *error);
void check_deinit(struct check *check);

const char *result_name(enum result result);
