// What stands before a log's message: the time, and which process wrote it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum clock_style {
    CLOCK_NONE,
    CLOCK_MINDSPORE, // 2021-03-01-10:20:30.123.456
    CLOCK_GLOG,      // I0301 10:20:30.123456, with no year
    CLOCK_PYTHON     // 2021-03-01 10:20:30,123
};

// Carries the year and the last day from line to line.
struct calendar {
    int year;
    int month;
    int day;
    int64_t midnight;
};

struct log_time {
    enum clock_style style;
    uint64_t ns;     // since 1970, as if the log's time zone were UTC
    const char *end; // of its text
};

// The last time in these bytes: a launcher may have put its own before the job's.
struct log_time log_prefix_time(const char *text, size_t size, struct calendar *calendar);

// 1 + the rank that a launcher or PyTorch put before the line, or 0.
uint32_t log_prefix_rank(const char *text);
