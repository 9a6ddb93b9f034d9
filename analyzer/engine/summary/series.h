// A level over a run, such as the bytes that one site holds. It is kept so that its lowest point in
// any long stretch is exact, wherever that stretch begins: so the steps can be chosen afterwards.
// Brief rises are left out once there are many, and its size follows the blocks that stay.
#pragma once

#include "analyzer/base/containers.h"

// A series is exact to one of so many parts of its span.
#define MAX_WINDOWS 128

// The series holds this from `tick` until the next.
struct level {
    uint64_t tick;
    uint64_t amount;
    uint64_t count; // of the blocks or objects that make it up
};

struct series {
    struct level *levels; // an stb_ds array. The first is 0 at tick 0; NULL if it never changed.
    uint64_t brief_ticks; // a rise that is over sooner is left out
};

// For series_set: makes room for one more level.
void series_compact(struct series *series, uint64_t fixed_tick);

// Puts a level after the first `count`, and returns how many there then are.
static inline size_t series_append(struct series *series, size_t count, struct level level,
                                   uint64_t fixed_tick) {
    struct level *top = &series->levels[count - 1];
    uint64_t since = level.tick;
    // The first level is 0, so one that is above another has one before it.
    while (top->amount > level.amount && top->amount > top[-1].amount &&
           level.tick - top->tick < series->brief_ticks &&
           (top->tick > fixed_tick || level.tick <= fixed_tick))
        since = (top--)->tick;
    if (top->amount < level.amount)
        level.tick = since;
    if (top->amount != level.amount)
        *++top = level;
    else if (top->tick > fixed_tick)
        top->count = level.count;
    return (size_t)(top - series->levels) + 1;
}

// What the series holds at `fixed_tick` stays exact.
static inline void series_set(struct series *series, struct level level, uint64_t fixed_tick) {
    if (UNLIKELY(!series->levels ||
                 stbds_header(series->levels)->length == stbds_header(series->levels)->capacity))
        series_compact(series, fixed_tick);
    size_t count = series_append(series, stbds_header(series->levels)->length, level, fixed_tick);
    stbds_header(series->levels)->length = count;
}

// Makes it at least `amount` from this tick on.
void series_raise(struct series *series, uint64_t from_tick, uint64_t amount);

struct level series_at(const struct series *series, uint64_t tick);

static inline uint64_t series_last(const struct series *series) {
    return series->levels ? arrlast(series->levels).amount : 0;
}

// The lowest point from each of these ticks to the next: one fewer than there are ticks.
void series_floors(const struct series *series, const uint64_t *ticks, size_t tick_count,
                   uint64_t *floors);
