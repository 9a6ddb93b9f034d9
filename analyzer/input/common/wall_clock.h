// Dates and times as people and spreadsheets spell them. Only the time between two matters, so a
// date such as 04-03-2021 is read whichever way puts it soonest after the one before.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wall_clock {
    bool has_started;
    bool has_fractions; // of a second
    int64_t days[2];    // with the day first, and with the month first
    int64_t ns_of_day;
    uint64_t elapsed_ns;
};

// Whether it has hours and minutes in it.
bool has_time_of_day(const char *text);

// Moves to a date and time, a time alone, or a number of seconds. False if the text is none of
// them. A clock that goes back stands still.
bool wall_clock_set(struct wall_clock *clock, const char *text);
