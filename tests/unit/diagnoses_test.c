#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(retained);
SCRATCH_SUITE(library_state);
SCRATCH_SUITE(peak);
SCRATCH_SUITE(verdict);

static void leak(uint32_t stack, int steps, uint64_t bytes) {
    for (int i = 0; i < steps; i++) {
        step();
        launch("fill", tensor(stack, bytes), 0);
    }
}

static void fail_to_get(uint32_t stack, uint64_t bytes) {
    emit((struct event){
        .kind = EVENT_FAILURE, .stack = stack, .origin = ORIGIN_POOL, .bytes = bytes});
}

Test(retained, gives_the_rate_and_when_the_card_is_full) {
    story_begin(GIB);
    emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = 224 * MIB});
    leak(line(41), 300, MIB);
    const struct report *report = story_report();
    const struct finding *finding = only_finding(report, "retained");
    assert_equal(finding->bytes, 300 * MIB);
    assert_equal(finding->rate.per_step, MIB);
    assert_equal(finding->shares[0].place.line, 41);
    assert_equal(report->steps_until_full, 1024 - 224 - 300);
}

Test(retained, gives_no_time_until_full_for_a_job_that_has_gone_idle) {
    story_begin(GIB);
    leak(line(41), 300, MIB);
    story_wait(600 * NS_PER_SECOND);
    emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = 524 * MIB});
    const struct report *report = story_report();
    only_finding(report, "retained");
    cr_assert(isnan(report->seconds_until_full) && report->steps_until_full > 0);
}

Test(retained, ignores_three_tensors_in_a_job_that_has_done_nothing_else) {
    story_begin(GIB);
    launch("fill", tensor(line(1), 32 * MIB), 0);
    for (int i = 0; i < 3; i++)
        launch("fill", tensor(line(2), 4 * MIB), 0);
    assert_equal(story_report()->verdict, VERDICT_INCONCLUSIVE);
}

Test(retained, joins_one_computation_and_keeps_another_leak_apart) {
    story_begin(GIB);
    uint32_t lines[] = {line(1), line(2), line(3), line(4)};
    for (int i = 0; i < 50; i++) {
        step();
        uint64_t saved = tensor(lines[0], MIB);
        launch("conv", saved, 0);
        uint64_t between = tensor(lines[1], MIB);
        launch("add", between, saved);
        launch("relu", tensor(lines[2], 2 * MIB), between);
        drop(between);
        launch("fill", tensor(lines[3], KIB), 0);
    }
    const struct report *report = story_report();
    assert_equal(arrlen(report->findings), 2);
    assert_equal(report->findings[0].rate.per_step, 3 * MIB);
    assert_equal(report->findings[0].shares[0].place.line, 3);
    assert_contains(report->findings[0].kernel_evidence, "written by relu and conv");
    assert_equal(report->findings[1].shares[0].place.line, 4);
}

Test(retained, tells_a_cache_that_is_read_from_a_leak_that_is_not) {
    story_begin(GIB);
    uint32_t stack = line(1);
    uint64_t entries[50];
    for (int i = 0; i < 50; i++) {
        step();
        entries[i] = tensor(stack, MIB);
        launch("attend", entries[i], entries[MAX(i - 5, 0)]);
    }
    assert_contains(only_finding(story_report(), "retained")->fix, "cache");
}

Test(retained, gives_a_rate_per_second_when_nothing_repeats) {
    story_begin(GIB);
    uint32_t stack = native(0, "/job", "serve");
    uint64_t seed = 1;
    for (int i = 0; i < 400; i++) {
        allocate(ORIGIN_PLAIN, stack, KIB);
        for (uint64_t copies = next_random(&seed) % 19; copies; copies--)
            emit((struct event){.kind = EVENT_COPY});
    }
    const struct report *report = story_report();
    assert_equal(report->steps, UNKNOWN);
    cr_assert(isnan(only_finding(report, "retained")->rate.per_step));
    assert_near(report->findings[0].rate.per_second, 100 * KIB, 0.1);
}

Test(library_state, names_the_users_line_and_the_library) {
    story_begin(GIB);
    uint32_t stack = native(line(9), "/usr/lib/libcublas.so.12", "cublasCreate_v2");
    for (int i = 0; i < 30; i++) {
        step();
        allocate(ORIGIN_PLAIN, stack, 8 * MIB);
    }
    const struct finding *finding = only_finding(story_report(), "library-state");
    assert_equal(finding->shares[0].place.line, 9);
    assert_contains(finding->fix, "cublasDestroy");
}

Test(library_state, sizes_streams_by_nvml_or_not_at_all) {
    for (int has_nvml = 0; has_nvml <= 1; has_nvml++) {
        story_begin(GIB);
        uint32_t stack = line(9);
        for (uint64_t i = 1; i <= 60; i++) {
            step();
            emit((struct event){
                .kind = EVENT_OBJECT_CREATE, .stack = stack, .object = OBJECT_STREAM, .handle = i});
            if (has_nvml)
                emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = i * MIB});
        }
        const struct finding *finding = only_finding(story_report(), "library-state");
        if (has_nvml)
            assert_near(finding->bytes, 60 * MIB, 0.01);
        else
            assert_equal(finding->bytes, UNKNOWN);
    }
}

Test(peak, lists_what_is_alive_at_the_failure) {
    story_begin(GIB);
    drop(tensor(line(1), 900 * MIB));
    uint64_t alive = tensor(line(2), 700 * MIB);
    fail_to_get(line(3), 400 * MIB);
    drop(alive);
    const struct report *report = story_report();
    assert_equal(report->verdict, VERDICT_OOM);
    const struct share *shares = only_finding(report, "peak")->shares;
    assert_equal(arrlen(shares), 2);
    assert_equal(shares[0].place.line, 2);
    assert_equal(shares[0].bytes, 700 * MIB);
}

Test(peak, warns_of_a_card_that_was_nearly_full) {
    story_begin(GIB);
    uint32_t stack = line(1);
    for (int i = 0; i < 20; i++) {
        step();
        drop(tensor(stack, 1000 * MIB));
    }
    const struct report *report = story_report();
    assert_equal(report->verdict, VERDICT_STABLE);
    assert_equal(only_finding(report, "peak")->bytes, 1000 * MIB);
}

Test(peak, is_not_blamed_for_a_leak) {
    story_begin(GIB);
    leak(line(1), 100, 10 * MIB);
    fail_to_get(line(2), 100 * MIB);
    only_finding(story_report(), "retained");
}

Test(peak, is_not_blamed_for_another_process) {
    story_begin(GIB);
    tensor(line(1), 100 * MIB);
    emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = 1000 * MIB});
    emit((struct event){.kind = EVENT_PROCESS_SAMPLE, .pid = 42, .bytes = 200 * MIB});
    fail_to_get(line(2), 100 * MIB);
    assert_equal(only_finding(story_report(), "other-process")->bytes, 800 * MIB);
}

Test(peak, is_not_blamed_for_a_cache_in_pieces) {
    story_begin(GIB);
    tensor(line(1), 300 * MIB);
    emit((struct event){.kind = EVENT_POOL_TOTALS, .bytes = 300 * MIB, .reserved_bytes = GIB});
    fail_to_get(line(2), 400 * MIB);
    const struct finding *finding = only_finding(story_report(), "fragmentation");
    assert_equal(finding->bytes, 724 * MIB);
    assert_contains(finding->fix, "could not be replayed");
}

static void churn(int steps) {
    uint32_t stack = line(1);
    for (int i = 0; i < steps; i++) {
        step();
        drop(tensor(stack, MIB));
    }
}

Test(verdict, is_not_oom_after_a_pools_retry) {
    story_begin(GIB);
    churn(20);
    emit((struct event){.kind = EVENT_FAILURE, .segment = 1, .bytes = 20 * MIB});
    tensor(line(2), 2 * MIB);
    assert_equal(story_report()->verdict, VERDICT_STABLE);
}

Test(verdict, is_inconclusive_for_a_short_run_or_one_with_a_gap) {
    story_begin(GIB);
    churn(4);
    assert_equal(story_report()->verdict, VERDICT_INCONCLUSIVE);
    story_begin(GIB);
    churn(50);
    emit((struct event){.kind = EVENT_GAP, .count = 9});
    const struct report *report = story_report();
    assert_equal(report->verdict, VERDICT_INCONCLUSIVE);
    assert_equal(report->events.dropped, 9);
}

Test(verdict, is_not_stable_while_nvml_shows_the_job_growing) {
    for (uint64_t is_ours = 0; is_ours <= 1; is_ours++) {
        story_begin(GIB);
        for (uint64_t i = 1; i <= 60; i++) {
            step();
            drop(tensor(0, MIB));
            emit((struct event){.kind = EVENT_DEVICE_SAMPLE, .bytes = (1 + i) * MIB});
            emit((struct event){
                .kind = EVENT_PROCESS_SAMPLE, .pid = 42, .bytes = (1 + is_ours * i) * MIB});
        }
        const struct report *report = story_report();
        assert_equal(report->verdict, is_ours ? VERDICT_INCONCLUSIVE : VERDICT_STABLE);
        assert_contains(report->headline, is_ours ? "by 1.0 MiB a step" : "stable");
    }
}

Test(verdict, counts_steps_by_the_outer_loop_of_kernels) {
    story_begin(GIB);
    tensor(0, MIB);
    for (int i = 0; i < 80; i++) {
        for (int layer = 0; layer < 12; layer++) {
            launch("attention", 0, 0);
            launch("mlp", 0, 0);
        }
        launch("update", 0, 0);
    }
    assert_equal(story_report()->steps, 80);
}
