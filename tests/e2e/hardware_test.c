// What real drivers and libraries do, by their sources, and the simulated device only on request.
#include "tests/support/job.h"

SCRATCH_SUITE(hardware);

static json_t *report_on(const char *job) {
    return report_of("", with_cold_torch(format("stacks.py %s", job)));
}

Test(hardware, a_trial_workspace_is_no_part_of_the_peak) {
    json_t *root = report_on("tunes 8000000000");
    assert_equal(number_at(root, "memory.peak_allocated"), 8 * MIB);
    cr_assert_lt(number_at(root, "memory.peak_reserved"), 64 * (int64_t)MIB);
    cr_assert_str_eq(text_at(root, "verdict"), "stable");
    output_of("rm trace.db");
    cr_assert_geq(number_at(report_on("stages_through 8000000000"), "memory.peak_allocated"),
                  8000000000);
}

Test(hardware, the_systems_own_pages_are_no_other_process) {
    const char *quirks[] = {"numa-node", "integrated"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        output_of("rm -f trace.db");
        json_t *root = report_of(format("--other-process 64MiB --quirk %s", quirks[i]),
                                 "\"$PROGRAMS/workload\" leak");
        assert_equal(number_at(root, "ledgers.0.other_processes"), 64 * MIB);
        cr_assert_geq(number_at(root, "ledgers.0.context"), 128 * (int64_t)MIB);
    }
}

Test(hardware, the_allocators_settings_may_come_after_cuda_has_started) {
    report_on("sets_allocator_late");
    assert_contains(output_of("\"$BUILD/analyzer\" sql trace.db 'SELECT * FROM run'"),
                    "max_split_size_mb:64");
}

Test(hardware, communicators_are_told_apart_through_ctypes) {
    const char *items = dump(at(report_on("nccl_through_ctypes"), "ledgers"));
    assert_contains(items, "communicator 1");
    assert_contains(items, "communicator 2");
}

Test(hardware, a_profiler_that_cannot_share_cupti_gets_it) {
    struct outcome outcome = shell(format("\"$BUILD/simgpu\" -- \"$BUILD/analyzer\" run -- %s",
                                          with_cold_torch("stacks.py another_profiler")));
    cr_assert_eq(outcome.status, 0, SHOWN, outcome.err);
    assert_contains(outcome.err, "Proton needs CUPTI to itself");
}
