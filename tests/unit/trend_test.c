#include <math.h>

#include "analyzer/diagnose/growth/trend.h"
#include "tests/support/checks.h"

#define WINDOWS 100

// The trend of a series that has the `level` at each moment `i`.
#define TREND_OF(count, level) \
    ({ \
        struct trend_point points[(count) + 1] = {{0}}; \
        for (uint64_t i = 0; i < (count); i++) \
            points[i + 1] = (struct trend_point){i, i, (uint64_t)(level)}; \
        trend_of((struct trend_input){points, (count) + 1, (count)-1, 0, false}); \
    })
#define SHAPE_OF(count, level) TREND_OF(count, level).shape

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

Test(trend, finds_a_leak_that_comes_in_three_epochs) {
    assert_equal(SHAPE_OF(WINDOWS, i / 30), TREND_GROWING);
    assert_equal(SHAPE_OF(WINDOWS, i / 33 * 4 + MAX(i % 33, 28) - 28), TREND_GROWING);
}

Test(trend, finds_a_leak_wherever_one_cleanup_falls) {
    for (uint64_t when = 200; when < 1000; when += 10) {
        struct trend trend = TREND_OF(1000, i < when ? i : i - 150);
        cr_assert_eq(trend.shape, TREND_GROWING, "at %lu", when);
        assert_equal(trend.cleanup.at, when);
        assert_equal(trend.to.amount - trend.from.amount, trend.to.at - trend.from.at);
    }
}

Test(trend, knows_a_cache_that_evicts_a_part_whenever_it_is_full) {
    for (uint64_t part = 20; part < 200; part += 7)
        cr_assert_neq(SHAPE_OF(1000, i < 300 ? i : 300 - part + (i - 300) % part), TREND_GROWING,
                      "%lu", part);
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

Test(trend, will_not_judge_a_cache_still_filling_or_three_uneven_rises) {
    assert_equal(SHAPE_OF(WINDOWS, 1000 * (1 - exp(-(double)i / 45))), TREND_UNCLEAR);
    assert_equal(SHAPE_OF(WINDOWS, (i > 20) + (i > 65) + (i > 90)), TREND_UNCLEAR);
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
