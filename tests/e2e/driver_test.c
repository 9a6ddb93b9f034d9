// What NVIDIA's headers and manuals say of the driver, CUPTI and NVML beyond their commonest use.
#include "tests/support/job.h"

SCRATCH_SUITE(driver);

#define FEATURE(name) "\"$PROGRAMS/driver_features\" " name

static json_t *truth(const char *path) {
    return at(parse(read_file("truth.json", NULL)), path);
}

static const char *query(const char *sql) {
    return output_of(
        format("\"$BUILD/analyzer\" sql trace.db \"%s\" | tail -1 | tr -d '\\n'", sql));
}

Test(driver, memory_that_is_unmapped_and_mapped_again_is_counted_once) {
    struct outcome outcome = record("", with_torch("sleeping_cache.py"));
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    json_t *root = report();
    assert_equal(number_at(root, "memory.peak_reserved"), 10 * GIB);
    cr_assert_leq(number_at(root, "memory.peak_allocated"), (int64_t)(10 * GIB));
    assert_equal(number_at(root, "memory.final_allocated"), 8 * GIB);
    assert_equal(number_at(root, "ledgers.1.used"), number_at(parse(outcome.out), "used"));
    assert_equal(number_at(root, "ledgers.1.unexplained"), 0);
    assert_lacks(dump(at(root, "notices")), "not exact");
}

Test(driver, a_slow_nvml_is_still_read_at_a_failure_and_the_report_says_what_it_cost) {
    json_t *root = report_of("--quirk slow-nvml", FEATURE("loads_modules_and_fails"));
    cr_assert_str_eq(text_at(root, "ledgers.0.moment"), "failure");
    assert_equal(number_at(root, "ledgers.0.used"), number_at(truth("at_failure"), "used"));
    cr_assert_gt(number_at(root, "ledgers.0.unexplained"), 0);
    assert_contains(dump(at(root, "notices")), "NVML is slow here");
}

Test(driver, an_nvml_that_starts_late_is_named) {
    skip_if_quick();
    json_t *root = report_of("--quirk slow-nvml-start", FEATURE("waits"));
    assert_equal(number_at(root, "ledgers.1.used"), number_at(truth("at_exit_0"), "used"));
    assert_contains(dump(at(root, "notices")), "NVML took over a second to start");
}

Test(driver, functions_that_load_when_asked_for_are_on_the_line_for_modules) {
    json_t *root = report_of("--quirk lazy-functions", FEATURE("loads_functions"));
    assert_equal(number_at(root, "ledgers.1.modules"), number_at(truth("at_exit_0"), "modules"));
    assert_equal(number_at(root, "ledgers.1.unexplained"), 0);
}

Test(driver, recording_goes_on_after_another_tools_finalize_where_that_is_safe) {
    assert_one_warning(record("", FEATURE("finalizes_cupti")), "detached CUPTI for a moment");
    assert_equal(number_at(report(), "events.allocations"), 100);
    assert_one_warning(record("--cupti-version 22", FEATURE("finalizes_cupti")), "from here on");
    json_t *root = report();
    assert_equal(number_at(root, "events.allocations"), 50);
    cr_assert_str_eq(text_at(root, "findings.0.confidence"), "medium");
}

Test(driver, a_stream_ordered_block_lies_where_its_pool_does) {
    json_t *root = report_of("--devices 2", FEATURE("uses_pools_elsewhere"));
    assert_equal(number_at(root, "devices.0.peak_allocated"), 0);
    assert_equal(number_at(root, "devices.1.peak_allocated"), 7 * MIB);
    assert_equal(number_at(root, "memory.peak_pinned"), 8 * MIB);
}

// With the simulated driver alone preloaded, so that the tracer has to look for a CUPTI.
static const char *cupti_chosen(const char *driver_file, const char *newest) {
    output_of(format(
        "rm -rf trace.db lib; mkdir lib; cp \"$BUILD/sim/libcuda.so.1\" lib/%s; "
        "ln -s %s lib/libcuda.so.1; cp \"$BUILD/sim/libnvidia-ml.so.1\" lib; "
        "cp %s lib/libcupti.so.13; cp \"$BUILD/sim/libcupti.so.13\" lib/libcupti.so.12; "
        "CONDA_PREFIX=$PWD LD_LIBRARY_PATH=$PWD/lib CUDA_INJECTION64_PATH=\"$TRACER\" " FEATURE(
            "leak"),
        driver_file, driver_file, newest));
    assert_equal(number_at(report(), "events.allocations"), 50);
    return basename(query("SELECT value FROM run WHERE key = 'cupti'"));
}

Test(driver, cupti_is_chosen_by_the_drivers_version_and_the_next_is_tried) {
    const char *working = "\"$BUILD/sim/libcupti.so.13\"";
    cr_assert_str_eq(cupti_chosen("libcuda.so.580.65.06", working), "libcupti.so.13");
    cr_assert_str_eq(cupti_chosen("libcuda.so.535.104.05", working), "libcupti.so.12");
    // NVIDIA's own cannot start on this driver.
    cr_assert_str_eq(
        cupti_chosen("libcuda.so.1.1", "\"$(\"$SOURCE/tools/env\" cuda)/lib/libcupti.so.13\""),
        "libcupti.so.12");
}

Test(driver, records_are_flushed_before_the_exit_only_if_some_are_awaited) {
    skip_if_quick();
    record("", "\"$PROGRAMS/workload\" slow_steps");
    assert_equal(json_integer_value(truth("flushes")), 1);
    record("", "VRAMTRACE_KERNEL_TIMES=1 \"$PROGRAMS/workload\" slow_steps");
    cr_assert_gt(json_integer_value(truth("flushes")), 1);
}

Test(driver, records_on_another_tools_clock_get_no_false_times) {
    json_t *root = report_of("--cupti-version 28",
                             "VRAMTRACE_KERNEL_TIMES=1 " FEATURE("changes_cuptis_clock"));
    cr_assert_str_eq(query("SELECT count(*), max(start_ns) < 1e11 FROM kernels WHERE duration_ns"),
                     "50\t1");
    cr_assert_str_eq(query("SELECT max(start_ns) < 1e11 FROM events WHERE kind = 'pool_size'"),
                     "1");
    assert_contains(dump(at(root, "notices")), "clock was changed");
}

Test(driver, every_process_is_read_from_driver_535) {
    record("--quirk nvml-535 --other-process 1GiB", FEATURE("leak"));
    cr_assert_str_eq(query("SELECT count(DISTINCT pid), min(pid) > 0, max(bytes) FROM events WHERE "
                           "kind = 'process_sample'"),
                     "2\t1\t1073741824");
}

Test(driver, memory_nodes_are_seen_however_they_are_added) {
    json_t *root = report_of("", FEATURE("adds_memory_nodes"));
    assert_equal(number_at(root, "memory.peak_allocated"), 10 * MIB);
    assert_equal(number_at(root, "events.allocations"), 10);
}

Test(driver, a_clone_and_a_parent_have_the_nodes_of_their_source) {
    json_t *root = report_of("", FEATURE("clones_graphs"));
    assert_contains(dump(at(root, "findings")), "\"fill\"");
}

Test(driver, every_kind_of_capture_begins_and_ends) {
    report_of("", FEATURE("captures_in_rare_ways"));
    cr_assert_str_eq(query("SELECT count(*) FROM events WHERE kind LIKE 'capture%'"), "6");
}

Test(driver, a_green_contexts_streams_can_leak) {
    json_t *root = report_of("", FEATURE("leaks_green_streams"));
    assert_site(root, "library-state", "driver_features.c", "green");
}

Test(driver, a_kernels_name_is_not_read_with_no_context) {
    assert_verdict(report_of("", FEATURE("launches_with_no_context")), "growing", 1);
}
