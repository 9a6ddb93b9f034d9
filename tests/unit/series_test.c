// A series leaves most of its levels out, and must still give the floors of any steps.
#include "analyzer/engine/summary/loop.h"
#include "analyzer/engine/summary/series.h"
#include "tests/support/checks.h"

enum {
    TICKS = 200000
};

static uint64_t levels[TICKS];

// Brief blocks come and go, over some that stay for long or for good.
static struct series churn(uint64_t seed) {
    struct series series = {0};
    uint64_t kept = 0;
    uint64_t brief = 0;
    for (uint64_t tick = 1; tick < TICKS; tick++) {
        uint64_t chance = next_random(&seed) % 10000;
        kept = !chance ? kept / 2 : kept + (chance < 40);
        brief = chance % 2 ? brief + 1 : brief - MIN(brief, 2);
        levels[tick] = kept * 10 + brief * 100;
        series_set(&series, (struct level){tick, levels[tick], kept + brief}, 0);
    }
    return series;
}

Test(series, has_the_exact_floor_of_every_window_wherever_it_starts) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct series series = churn(seed);
        cr_assert_lt(arrlen(series.levels), TICKS / 50);
        uint64_t ticks[MAX_WINDOWS];
        size_t count = 0;
        for (uint64_t tick = seed * 97; tick < TICKS; tick += TICKS / MAX_WINDOWS + seed * 301)
            ticks[count++] = tick;
        uint64_t floors[MAX_WINDOWS];
        series_floors(&series, ticks, count, floors);
        for (size_t i = 0; i + 1 < count; i++) {
            uint64_t lowest = UINT64_MAX;
            for (uint64_t tick = ticks[i]; tick < ticks[i + 1]; tick++)
                lowest = MIN(lowest, levels[tick]);
            assert_equal(floors[i], lowest);
        }
        arrfree(series.levels);
    }
}

Test(series, stays_small_for_one_block_that_swells) {
    struct series series = {0};
    for (uint64_t tick = 1; tick < TICKS; tick++)
        series_set(&series, (struct level){tick, tick, 1}, 0);
    cr_assert_lt(arrlen(series.levels), 5000);
    struct level middle = series_at(&series, TICKS / 2);
    assert_near(middle.amount, TICKS / 2.0, 0.005);
    arrfree(series.levels);
}
