// What should not matter to a diagnosis does not: names, sizes, time, threads and step marks.
#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(metamorphic);

#define STEPS 120
#define LEAKING_LINE 3

enum habit {
    KEEPS_EVERY_STEP,
    KEEPS_EACH_EPOCH,
    KEEPS_WITH_ONE_CLEANUP,
    FILLS_A_RING,
    CLEARS_EACH_EPOCH,
    KEEPS_NOTHING,
    HABIT_LIMIT
};

struct disguise {
    const char *function;
    const char *inner_range;
    uint64_t unit_bytes;
    uint64_t step_ns;
    uint64_t idle_ns; // once in a while
    uint32_t threads;
    bool has_marks;
};

static void keep(enum habit habit, int index, uint32_t stack, uint64_t bytes, uint64_t **kept) {
    if (habit == KEEPS_NOTHING || (habit == KEEPS_EACH_EPOCH && index % 30 < 25))
        return;
    arrput(*kept, tensor(stack, bytes));
    launch("copy", arrlast(*kept), 0);
    if (habit == FILLS_A_RING && arrlen(*kept) > 20) {
        drop(**kept);
        arrdel(*kept, 0);
    }
    if ((habit == CLEARS_EACH_EPOCH && index % 25 == 24) ||
        (habit == KEEPS_WITH_ONE_CLEANUP && index == 80))
        for (ptrdiff_t left = habit == CLEARS_EACH_EPOCH ? 0 : 65; arrlen(*kept) > left;)
            drop(arrpop(*kept));
}

static const struct report *tell(enum habit habit, struct disguise disguise, uint64_t *seed) {
    story_begin(1024 * GIB);
    uint32_t stacks[] = {line(1), line(2),
                         native(line(LEAKING_LINE), "/usr/lib/libjob.so", disguise.function)};
    uint32_t inner_range = trace_writer_add_string(story_writer(), disguise.inner_range);
    uint64_t weights = tensor(stacks[0], 50 * disguise.unit_bytes);
    uint64_t *kept = NULL;
    for (int i = 0; i < STEPS; i++) {
        story_thread((uint32_t)(next_random(seed) % disguise.threads));
        if (disguise.has_marks)
            step();
        uint64_t batch = tensor(stacks[1], 8 * disguise.unit_bytes);
        for (int layer = 0; layer < 3; layer++) {
            emit((struct event){.kind = EVENT_MARK, .name = inner_range});
            launch("forward", batch, weights);
        }
        keep(habit, i, stacks[2], disguise.unit_bytes, &kept);
        drop(batch);
        story_wait(disguise.step_ns + (next_random(seed) % 20 ? 0 : disguise.idle_ns));
    }
    arrfree(kept);
    return story_report();
}

Test(metamorphic, a_disguise_changes_no_finding) {
    static const char *const FUNCTIONS[] = {"make", "pool_features", "grow_arena", "cache_alloc"};
    static const char *const RANGES[] = {"layer", "criterion", "batchnorm", "stepwise_iterator"};
    uint64_t seed = 1;
    for (int round = 0; round < 12 * HABIT_LIMIT; round++) {
        enum habit habit = round % HABIT_LIMIT;
        struct disguise disguise = {FUNCTIONS[next_random(&seed) % COUNT_OF(FUNCTIONS)],
                                    RANGES[next_random(&seed) % COUNT_OF(RANGES)],
                                    512ULL << next_random(&seed) % 20,
                                    1ULL << next_random(&seed) % 36,
                                    next_random(&seed) % 2 * 3600 * NS_PER_SECOND,
                                    1 + (uint32_t)(next_random(&seed) % 4),
                                    next_random(&seed) % 2};
        const struct report *report = tell(habit, disguise, &seed);
        bool leaks = habit <= KEEPS_WITH_ONE_CLEANUP;
        cr_assert_eq(report->verdict, leaks ? VERDICT_GROWING : VERDICT_STABLE, "round %d: %s",
                     round, report->headline);
        if (disguise.has_marks)
            assert_equal(report->steps, STEPS);
        if (leaks)
            assert_equal(only_finding(report, "retained")->shares->place.line, LEAKING_LINE);
        else
            assert_equal(arrlen(report->findings), 0);
    }
}
