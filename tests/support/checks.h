// Assertions that say what they saw.
#pragma once

#include <criterion/criterion.h>
#include <stdint.h>
#include <string.h>

#include "schema/basics.h"
#include "tests/support/scratch.h"

#define SCRATCH_SUITE(name) TestSuite(name, .init = scratch_enter, .fini = scratch_leave)

// Criterion hangs on a message of many megabytes.
#define SHOWN "%.20000s"

#define assert_contains(text, part) \
    cr_assert(strstr(text, part), "\"%s\" is not in:\n" SHOWN, part, text)
#define assert_lacks(text, part) cr_assert(!strstr(text, part), "\"%s\" is in:\n" SHOWN, part, text)

static inline void assert_equal_at(const char *where, long long actual, long long expected) {
    cr_assert(actual == expected, "%s is %lld, not %lld", where, actual, expected);
}
#define assert_equal(actual, expected) \
    assert_equal_at(#actual, (long long)(actual), (long long)(expected))

static inline void assert_near_at(const char *where, double actual, double expected, double share) {
    cr_assert_float_eq(actual, expected, share * expected, "%s is %g, not near %g", where, actual,
                       expected);
}
#define assert_near(actual, expected, share) \
    assert_near_at(#actual, (double)(actual), (double)(expected), share)

// A seeded generator (splitmix64), so that a property test fails the same way twice.
static inline uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}
