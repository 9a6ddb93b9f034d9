// The levels of recording, and the disk budget.
#include "tests/support/job.h"

SCRATCH_SUITE(level);
SCRATCH_SUITE(budget);

#define ANALYZER "\"$BUILD/analyzer\" "

Test(level, changes_what_is_recorded_and_not_the_finding) {
    const char *levels[] = {"memory", "launches", "full"};
    json_t *roots[COUNT_OF(levels)];
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        roots[i] = report_of_run(
            "", format("env VRAMTRACE_LEVEL=%s %s", levels[i], with_torch("iou_meter.py leaky 40")),
            NULL);
        cr_assert_str_eq(text_at(roots[i], "verdict"), "growing");
        assert_finding(roots[i], "retained", "iou_meter.py", "saved", 0);
        assert_equal(number_at(roots[i], "steps"), 40);
        cr_assert_str_eq(dump(at(roots[i], "memory.final_allocated")),
                         dump(at(roots[0], "memory.final_allocated")));
        cr_assert_str_eq(dump(at(roots[i], "ledgers.0.tensors")),
                         dump(at(roots[0], "ledgers.0.tensors")));
    }
    cr_assert(json_is_null(at(roots[0], "events.kernels")) &&
              json_is_null(at(roots[0], "findings.0.kernel_evidence")));
    assert_equal(number_at(roots[1], "events.kernel_times"), 0);
    assert_equal(number_at(roots[2], "events.kernel_times"), number_at(roots[1], "events.kernels"));
    assert_contains(output_of(ANALYZER
                              "sql trace.db \"SELECT DISTINCT module FROM events JOIN stacks ON "
                              "stack = stacks.id WHERE kind = 'launch'\""),
                    "libcudart");
}

Test(level, that_is_unknown_gets_a_warning) {
    assert_one_warning(record("", "VRAMTRACE_LEVEL=all \"$PROGRAMS/leaky\""),
                       "not memory, launches or full");
    assert_equal(number_at(report(), "events.kernels"), 600);
    assert_one_warning(record("", "VRAMTRACE_BUDGET=lots \"$PROGRAMS/leaky\""), "not a size");
}

Test(budget, is_kept_to_and_the_whole_run_is_still_counted) {
    json_t *root = report_of(
        "",
        "VRAMTRACE_BUDGET=1MiB python3 \"$SOURCE/tools/benchmarks/bare_job.py\" train 4500000 3");
    assert_contains(dump(at(root, "notices")), "was folded");
    cr_assert_leq(strtoull(output_of("stat -c %s trace.db"), NULL, 10), MIB);
    // On a busy machine this job can outrun the writer.
    if (number_at(root, "events.dropped"))
        cr_skip_test("events were dropped");
    assert_verdict(root, "growing", 1);
    assert_equal(number_at(root, "events.kernels"), 1500000);
    assert_equal(number_at(root, "memory.peak_allocated"), (500 + 1000) * 512);
    assert_near(number_at(root, "steps"), 3000, 0.001);
    assert_near(number_at(root, "growth.bytes_per_step"), 512.0 / 3, 0.02);
}

static void assert_same_when_folded(const char *options, const char *job) {
    // A job that dies has looked at every tensor twice by its end, and that alone fills a tiny
    // budget.
    int budget_bytes = *options ? 150000 : 50000;
    shell(format("rm -f *.db; \"$BUILD/simgpu\" %s -- " ANALYZER "run -- %s", options, job));
    json_t *whole = report();
    output_of(format("\"$BUILD/refold\" folded.db %d", budget_bytes));
    json_t *folded = parse(output_of(ANALYZER "report --json folded.db"));
    assert_contains(dump(at(folded, "notices")), "was folded");
    assert_verdict(folded, text_at(whole, "verdict"), json_array_size(at(whole, "findings")));
    const char *keys[] = {"memory",          "events",          "oom",
                          "findings.0.kind", "findings.0.site", "findings.0.holder"};
    bool has_finding = json_array_size(at(whole, "findings"));
    for (size_t i = 0; i < (has_finding ? COUNT_OF(keys) : 3); i++)
        cr_assert_str_eq(dump(at(folded, keys[i])), dump(at(whole, keys[i])));
    cr_assert_leq(llabs(number_at(folded, "steps") - number_at(whole, "steps")), 1);
    if (has_finding)
        assert_near(number_at(folded, "findings.0.bytes_per_step"),
                    number_at(whole, "findings.0.bytes_per_step"), 0.03);
}

Test(budget, leaves_the_diagnosis_of_a_leak_as_it_was) {
    assert_same_when_folded("--capacity 1GiB", with_torch("iou_meter.py leaky 2000"));
    assert_same_when_folded("", with_torch("faulty.py starts_half_way"));
    assert_same_when_folded("", with_torch("faulty.py growing_history"));
    assert_same_when_folded("", "\"$PROGRAMS/dropout\" static 2000");
}

Test(budget, leaves_a_healthy_run_healthy) {
    assert_same_when_folded("", with_torch("healthy.py bounded_cache"));
    assert_same_when_folded("", with_torch("healthy.py losses_cleared_each_epoch"));
    assert_same_when_folded("", "\"$PROGRAMS/dropout\" fixed 2000");
}
