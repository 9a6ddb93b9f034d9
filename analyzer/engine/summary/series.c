#include "analyzer/engine/summary/series.h"

#include "analyzer/engine/summary/loop.h"

// Up to this many levels, none is left out.
#define EXACT_LEVELS 64
// A level that climbs with no more blocks, as a swelling buffer's does, is kept in this many parts.
#define PARTS_OF_A_CLIMB 1024

// Takes out all but the ends of each climb or descent within one part. Low points stay as they are.
static size_t thin_slopes(struct level *levels, size_t count, uint64_t part_ticks) {
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        struct level *last = &levels[kept - 1];
        bool is_near = kept > 2 && levels[i].tick - last->tick < part_ticks;
        bool climbs = is_near && i + 1 < count && last[-1].amount < last->amount &&
                      last->amount < levels[i].amount && levels[i].amount < levels[i + 1].amount;
        bool descends = is_near && i + 1 < count && last[-1].amount > last->amount &&
                        last->amount > levels[i].amount && levels[i].amount > levels[i + 1].amount;
        if (descends)
            *last = (struct level){last->tick, levels[i].amount, levels[i].count};
        else if (!climbs)
            levels[kept++] = levels[i];
    }
    return kept;
}

COLD void series_compact(struct series *series, uint64_t fixed_tick) {
    EXTEND(series->levels, 1);
    size_t count = arrlenu(series->levels);
    if (count >= EXACT_LEVELS) {
        uint64_t span = arrlast(series->levels).tick - series->levels[1].tick;
        // No longer than a window, whose floor it then cannot change.
        series->brief_ticks = span / MAX_WINDOWS;
        size_t kept = 1;
        for (size_t i = 1; i < count; i++)
            kept = series_append(series, kept, series->levels[i], fixed_tick);
        const struct level *last = &series->levels[kept - 1];
        uint64_t most_blocks = 0;
        for (const struct level *level = series->levels; level <= last; level++)
            most_blocks = MAX(most_blocks, level->count);
        count = kept > 2 * (most_blocks + PARTS_OF_A_CLIMB)
                    ? thin_slopes(series->levels, kept, span / PARTS_OF_A_CLIMB)
                    : kept;
        arrsetlen(series->levels, count);
    }
    (void)arrsetcap(series->levels, 2 * count);
}

static size_t index_at(const struct series *series, uint64_t tick) {
    size_t low = 0;
    for (size_t high = arrlenu(series->levels); high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(series->levels[middle].tick <= tick ? &low : &high) = middle;
    }
    return low;
}

void series_raise(struct series *series, uint64_t from_tick, uint64_t amount) {
    EXTEND(series->levels, 1);
    size_t first = index_at(series, from_tick);
    struct level level = series->levels[first];
    if (level.tick < from_tick || !first) {
        level.tick = from_tick;
        first++;
        arrins(series->levels, first, level);
    }
    for (size_t i = first; i < arrlenu(series->levels); i++)
        series->levels[i].amount = MAX(series->levels[i].amount, amount);
}

struct level series_at(const struct series *series, uint64_t tick) {
    return series->levels ? series->levels[index_at(series, tick)] : (struct level){0};
}

void series_floors(const struct series *series, const uint64_t *ticks, size_t tick_count,
                   uint64_t *floors) {
    const struct level *level = series->levels ?: &(struct level){0};
    const struct level *last = series->levels ? &arrlast(series->levels) : level;
    for (size_t i = 0; i + 1 < tick_count; i++) {
        while (level < last && level[1].tick <= ticks[i])
            level++;
        floors[i] = level->amount;
        for (; level < last && level[1].tick < ticks[i + 1]; level++)
            floors[i] = MIN(floors[i], level[1].amount);
    }
}
