// A level over a run, kept as its lowest point in each window of steps. The lowest point is what
// outlives the steps: whatever a step takes and gives back does not show in it.
// Windows double in length as the run goes on, so a series has a fixed size.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_WINDOWS 128

// What all the series of a phase share. Window 0 opens with the first step.
struct windows {
    uint64_t steps;
    uint64_t steps_each;
    uint32_t count; // the last is still open
    uint32_t doublings;
    uint64_t start_ns[MAX_WINDOWS + 1];
    bool has_ended;
};

void windows_start_step(struct windows *windows, uint64_t time_ns);
// Several steps, spread evenly over a time.
void windows_start_steps(struct windows *windows, uint64_t count, uint64_t from_ns, uint64_t to_ns);

struct series {
    uint64_t level;
    uint64_t *floors; // NULL while the level has not changed since the first step
    uint32_t count;
    uint32_t doublings;
};

void series_deinit(struct series *series);

// Ignored once the windows have ended, so that `level` stays as the phase left it.
void series_set(struct series *series, const struct windows *windows, uint64_t level);

// Writes the floor of each window that has closed, and returns how many.
uint32_t series_floors(const struct series *series, const struct windows *windows,
                       uint64_t floors[MAX_WINDOWS]);
