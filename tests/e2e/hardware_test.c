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
    for (int number = 1; number <= 4; number++)
        assert_contains(items, format("communicator %d", number));
}

Test(hardware, a_profiler_that_cannot_share_cupti_gets_it) {
    const char *const CASES[][2] = {{"another_profiler", "Proton"}, {"cuspy", "Cuspy"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct outcome outcome =
            shell(format("\"$BUILD/simgpu\" -- \"$BUILD/analyzer\" run -- %s",
                         with_cold_torch(format("stacks.py %s", CASES[i][0]))));
        cr_assert_eq(outcome.status, 0, SHOWN, outcome.err);
        assert_contains(outcome.err, format("%s needs CUPTI to itself", CASES[i][1]));
    }
}

Test(hardware, the_pinned_allocator_of_pytorch_2_3_is_followed) {
    skip_unless_all();
    json_t *root =
        report_of_run("", with_framework("torch-2.3", "beside_the_card.py pinned_leak"), NULL);
    assert_finding(root, "retained", "beside_the_card.py", "pinned", MIB);
    assert_contains(text_at(root, "findings.0.holder"), "kept[");
}

Test(hardware, the_pool_of_cupy_14_is_seen) {
    skip_unless_all();
    struct outcome outcome;
    json_t *root = report_of_run("", with_framework("gpu-machine", "cupy_pool.py"), &outcome);
    assert_figures(root, outcome.out);
    assert_finding(root, "retained", "cupy_pool.py", "result", 256 * KIB);
}
