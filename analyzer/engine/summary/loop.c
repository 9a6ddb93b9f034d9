#include "analyzer/engine/summary/loop.h"

#include <stddef.h>

#include "analyzer/base/containers.h"

#define MEMBER(start, offset) (*(const uint64_t *)((const char *)(start) + (offset)))

// Finds `value` in one member of the starts, and gives the same place in another.
static uint64_t convert(const struct step_start *starts, size_t from, uint64_t value, size_t to) {
    if (!arrlen(starts) || value < MEMBER(starts, from))
        return 0;
    size_t low = 0;
    for (size_t high = arrlenu(starts); high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(MEMBER(&starts[middle], from) <= value ? &low : &high) = middle;
    }
    const struct step_start *before = &starts[low];
    const struct step_start *after = before + 1;
    // Times can be slightly out of order.
    if (low + 1 == arrlenu(starts) || MEMBER(after, to) <= MEMBER(before, to))
        return MEMBER(before, to);
    return MEMBER(before, to) +
           (uint64_t)((unsigned __int128)(MEMBER(after, to) - MEMBER(before, to)) *
                      (value - MEMBER(before, from)) /
                      (MEMBER(after, from) - MEMBER(before, from)));
}

#define CONVERT(starts, from, value, to) \
    convert(starts, offsetof(struct step_start, from), value, offsetof(struct step_start, to))

uint64_t step_at(const struct step_start *starts, uint64_t tick) {
    return CONVERT(starts, tick, tick, step);
}

uint64_t step_at_time(const struct step_start *starts, uint64_t time_ns) {
    return CONVERT(starts, time_ns, time_ns, step);
}

uint64_t time_at(const struct step_start *starts, uint64_t tick) {
    return CONVERT(starts, tick, tick, time_ns);
}

struct step_start start_of_step(const struct step_start *starts, uint64_t step) {
    return (struct step_start){step, CONVERT(starts, step, step, tick),
                               CONVERT(starts, step, step, time_ns)};
}
