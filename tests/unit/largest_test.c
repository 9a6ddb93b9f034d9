#include "analyzer/predict/largest.h"

#include <math.h>

#include "analyzer/base/containers.h"
#include "tests/support/checks.h"

#define CARD (16 * (int64_t)GIB)

struct curve {
    double fixed, floor, linear, square, step;
    double cache; // at odd values
};

static int64_t need_at(struct curve curve, int64_t value) {
    double bytes = fmax(curve.floor, (curve.linear + curve.square * (double)value) * (double)value);
    return (int64_t)fmin(curve.fixed + ceil(bytes / curve.step) * curve.step, 0x1p60);
}

static struct search searched(struct curve curve, int64_t low, int64_t high) {
    struct search search = {.low = low, .high = high, .offered = CARD};
    for (int64_t value; (value = search_next(&search));) {
        FOR_EACH (earlier, search.tries)
            cr_assert_neq(earlier->value, value);
        cr_assert(value >= low && value <= high);
        int64_t need = need_at(curve, value);
        int64_t total = need + value % 2 * (int64_t)curve.cache;
        arrput(search.tries, ((struct search_try){value, total, total, need, total <= CARD}));
    }
    return search;
}

Test(largest, is_exact_for_any_rising_need) {
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 2000; i++) {
        struct curve curve = {erand48(seed) * 8 * GIB,
                              i % 2 * erand48(seed) * 4 * GIB,
                              MIB * exp2(1 + 10 * erand48(seed)),
                              i % 3 ? 0 : exp2(20 * erand48(seed)),
                              i % 5 ? 2 * MIB : 256 * MIB,
                              0};
        struct search search = searched(curve, 1, LARGEST_VALUE);
        int64_t largest = search_largest(&search);
        assert_equal(search_outcome(&search), SEARCH_FOUND);
        cr_assert(need_at(curve, largest) <= CARD && need_at(curve, largest + 1) > CARD);
        // A staircase gives nothing to aim by, and is bisected.
        cr_assert_leq(arrlen(search.tries), curve.step > 2 * MIB ? 40 : 13);
        search_deinit(&search);
    }
}

Test(largest, takes_four_runs_where_the_need_is_a_line) {
    struct search search = searched((struct curve){GIB, 0, 100 * MIB, 0, 1, 0}, 1, LARGEST_VALUE);
    assert_equal(search_largest(&search), 153);
    assert_equal(arrlen(search.tries), 4);
    search_deinit(&search);
}

Test(largest, is_not_thrown_off_by_a_cache_that_comes_and_goes) {
    for (int megabytes = 40; megabytes < 80; megabytes++) {
        struct search search =
            searched((struct curve){GIB, 0, megabytes * MIB, 0, 1, 100 * MIB}, 1, LARGEST_VALUE);
        cr_assert_leq(arrlen(search.tries), 8);
        search_deinit(&search);
    }
}

Test(largest, keeps_to_its_bounds_and_knows_when_there_is_no_answer) {
    const struct {
        struct curve curve;
        int64_t low, high, largest;
        enum search_outcome outcome;
    } CASES[] = {{{GIB, 0, MIB, 0, 1, 0}, 8, 100, 100, SEARCH_FOUND},
                 {{GIB, 0, MIB, 0, 1, 0}, 7, 7, 7, SEARCH_FOUND},
                 {{GIB, 0, GIB, 0, 1, 0}, 16, 100, 0, SEARCH_NONE_FITS},
                 {{GIB, 0, 0, 0, 1, 0}, 1, LARGEST_VALUE, 4096, SEARCH_FLAT}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct search search = searched(CASES[i].curve, CASES[i].low, CASES[i].high);
        assert_equal(search_outcome(&search), CASES[i].outcome);
        assert_equal(search_largest(&search), CASES[i].largest);
        search_deinit(&search);
    }
}
