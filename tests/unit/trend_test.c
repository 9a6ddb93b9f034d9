#include <math.h>

#include "analyzer/diagnose/growth/trend.h"
#include "tests/support/checks.h"

#define WINDOWS 100

// The shape of the floors that `level` gives for each window `i`.
#define SHAPE_OF(count, level) \
    ({ \
        uint64_t floors[MAX_WINDOWS]; \
        for (uint64_t i = 0; i < (count); i++) \
            floors[i] = (uint64_t)(level); \
        trend_of(floors, count, false).shape; \
    })

Test(trend, finds_steady_late_and_occasional_growth) {
    assert_equal(SHAPE_OF(WINDOWS, GIB + 512 * i), TREND_GROWING);
    assert_equal(SHAPE_OF(WINDOWS, i < 90 ? 0 : i - 90), TREND_GROWING);
    assert_equal(SHAPE_OF(WINDOWS, i / 18), TREND_GROWING);
    assert_equal(SHAPE_OF(WINDOWS, (i * i)), TREND_GROWING);
    assert_equal(SHAPE_OF(5, i), TREND_GROWING);
}

Test(trend, finds_a_leak_behind_a_warm_up_or_under_a_sawtooth) {
    assert_equal(SHAPE_OF(WINDOWS, 1000 * MIN(i, 15) + i), TREND_GROWING);
    assert_equal(SHAPE_OF(WINDOWS, 1000 * (i % 7) + i), TREND_GROWING);
}

Test(trend, finds_a_leak_that_starts_after_more_was_held_and_let_go) {
    assert_equal(SHAPE_OF(WINDOWS, i < 10 ? 70 : i - 10), TREND_GROWING);
}

Test(trend, finds_most_leaks_that_come_at_random) {
    uint64_t seed = 9;
    int found = 0;
    for (int round = 0; round < 1000; round++) {
        uint64_t level = 0;
        found += SHAPE_OF(WINDOWS, level += next_random(&seed) % 3 == 0) == TREND_GROWING;
    }
    cr_assert_geq(found, 950, "%d", found);
}

Test(trend, knows_a_cache_that_has_filled) {
    assert_equal(SHAPE_OF(WINDOWS, MIN(i, 90)), TREND_STOPPED);
    assert_equal(SHAPE_OF(WINDOWS, 64 * (1 - exp(-(double)i / 18))), TREND_STOPPED);
}

Test(trend, will_not_judge_a_cache_still_filling_or_three_rises) {
    assert_equal(SHAPE_OF(WINDOWS, 1000 * (1 - exp(-(double)i / 45))), TREND_UNCLEAR);
    assert_equal(SHAPE_OF(WINDOWS, i / 30), TREND_UNCLEAR);
}

Test(trend, calls_no_sawtooth_a_leak) {
    for (uint64_t tooth = 2; tooth < WINDOWS - 1; tooth++)
        for (uint64_t phase = 0; phase < MIN(tooth / 4, 5); phase++)
            cr_assert_neq(SHAPE_OF(WINDOWS, (i + phase) % tooth), TREND_GROWING,
                          "tooth %lu, phase %lu", tooth, phase);
}

Test(trend, calls_no_noise_a_leak) {
    uint64_t seed = 7;
    for (int round = 0; round < 5000; round++)
        cr_assert_neq(SHAPE_OF(WINDOWS, next_random(&seed) % (2 + round)), TREND_GROWING,
                      "round %d", round);
}
