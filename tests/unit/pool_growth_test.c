#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(pool_growth);

struct job {
    int steps;
    int leaking_steps;     // from the start
    int steps_per_compile; // 0 for none
    int compiling_steps;
    enum compile_engine engine;
    bool doubles;
};

// A pool that is known only by how its blocks fill. It leaks 4 MiB a step.
static const struct report *run(struct job job) {
    story_begin(16 * GIB);
    uint32_t call = line(7);
    uint32_t grow = native(call, "lib.so", "more");
    uint64_t size = job.doubles ? 128 * MIB : GIB;
    uint64_t block = allocate(ORIGIN_PLAIN, grow, size);
    uint64_t used = 0;
    for (int i = 0; i < job.steps; i++) {
        step();
        if (job.steps_per_compile && i < job.compiling_steps && i % job.steps_per_compile == 0)
            compile(job.engine, call, "Net", "float32[8]", 1 + (uint64_t)i);
        if (used == size) {
            block = allocate(ORIGIN_PLAIN, grow, size <<= job.doubles);
            used = 0;
        }
        launch("layer", block + used, 0);
        used += i < job.leaking_steps ? 4 * MIB : 0;
    }
    return story_report();
}

Test(pool_growth, turns_stairs_into_a_rate_and_a_forecast) {
    const struct report *report = run((struct job){.steps = 1100, .leaking_steps = 1100});
    const struct finding *finding = only_finding(report, "pool-growth");
    assert_equal(finding->segments.bytes, GIB);
    assert_equal(finding->segments.steps_between, 256);
    assert_equal(finding->rate.per_step, 4 * MIB);
    assert_near(report->steps_until_full, 4096 - 1100, 0.01);
}

Test(pool_growth, measures_a_pool_that_doubles) {
    const struct report *report =
        run((struct job){.steps = 1100, .leaking_steps = 1100, .doubles = true});
    assert_equal(only_finding(report, "pool-growth")->rate.per_step, 4 * MIB);
}

Test(pool_growth, is_stable_once_the_stairs_stop) {
    const struct report *report = run((struct job){.steps = 3000, .leaking_steps = 1100});
    assert_equal(report->verdict, VERDICT_STABLE);
    assert_equal(arrlen(report->findings), 0);
}

Test(pool_growth, needs_compiles_to_make_much_of_one_stair) {
    assert_equal(run((struct job){.steps = 300, .leaking_steps = 300})->verdict,
                 VERDICT_INCONCLUSIVE);
    const struct report *report = run((struct job){300, 300, 2, 300, ENGINE_MINDSPORE, false});
    assert_equal(report->verdict, VERDICT_GROWING);
    assert_contains(report->findings[1].evidence, "at most 4.0 MiB a step");
}

Test(pool_growth, goes_to_the_compiles_between_the_stairs_and_counts_once) {
    const struct report *report = run((struct job){1100, 1100, 2, 1100, ENGINE_MINDSPORE, false});
    cr_assert_str_eq(report->findings[0].kind, "recompile");
    assert_equal(report->findings[0].recompile.bytes_per_compile, 8 * MIB);
    assert_equal(report->findings[0].share_of_growth, 1);
    assert_equal(report->findings[1].segments.compiles_between, 128);
    assert_equal(report->growth.per_step, 4 * MIB);
}

Test(pool_growth, does_not_blame_compiles_that_stopped_or_keep_nothing_there) {
    only_finding(run((struct job){1100, 1100, 2, 400, ENGINE_MINDSPORE, false}), "pool-growth");
    const struct report *report = run((struct job){1100, 1100, 2, 1100, ENGINE_JAX, false});
    cr_assert_str_eq(report->findings[0].kind, "pool-growth");
    assert_equal(report->findings[1].bytes, 0);
}

Test(pool_growth, does_not_take_each_epochs_data_for_a_pool) {
    story_begin(16 * GIB);
    uint32_t load = line(3);
    for (int epoch = 0; epoch < 8; epoch++) {
        uint64_t data = allocate(ORIGIN_PLAIN, load, GIB);
        emit((struct event){.kind = EVENT_COPY, .address = data, .bytes = GIB});
        for (uint64_t batch = 0; batch < 16; batch++) {
            step();
            launch("layer", data + batch * 64 * MIB, 0);
        }
    }
    only_finding(story_report(), "retained");
}

Test(pool_growth, follows_a_preallocated_pool_by_its_samples) {
    for (uint64_t leak = 0; leak <= MIB; leak += MIB) {
        story_begin(16 * GIB);
        allocate(ORIGIN_PLAIN, native(line(1), "xla_cuda_plugin.so", ""), 12 * GIB);
        for (uint64_t i = 0, state = 1; i < 400; i++) {
            step();
            uint64_t in_flight = next_random(&state) % 8 * MIB;
            emit((struct event){.kind = EVENT_POOL_SAMPLE,
                                .bytes = 100 * MIB + i * leak + in_flight});
        }
        const struct report *report = story_report();
        assert_equal(report->memory.peak_reserved, 12 * GIB);
        cr_assert_lt(report->memory.peak_allocated, (int64_t)(512 * MIB));
        if (leak)
            assert_near(only_finding(report, "retained")->rate.per_step, MIB, 0.05);
        else
            assert_equal(report->verdict, VERDICT_STABLE);
    }
}
