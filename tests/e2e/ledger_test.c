// The ledger against the simulated device's own record.
#include "tests/support/job.h"

SCRATCH_SUITE(ledger);

#define CROWDED "--context 333MiB --other-process 700MiB "

static json_t *ledger_at(json_t *root, int64_t device, const char *moment) {
    size_t index;
    json_t *ledger;
    json_array_foreach(at(root, "ledgers"), index,
                       ledger) if (number_at(ledger, "device") == device &&
                                   strcmp(text_at(ledger, "moment"), moment) == 0) return ledger;
    cr_assert_fail("no ledger at the %s in %s", moment, dump(root));
    return NULL;
}

// The device does not know whose blocks are a library's, so those two lines are compared together.
static void assert_ledger_is_true(json_t *ledger, const char *moment) {
    json_t *truth = at(parse(read_file("truth.json", NULL)), moment);
    const char *lines[] = {"other_processes", "context", "modules", "graphs", "used"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_equal_at(lines[i], number_at(ledger, lines[i]), number_at(truth, lines[i]));
    assert_equal(number_at(ledger, "libraries") + number_at(ledger, "pool_in_use") +
                     number_at(ledger, "pool_cached") + number_at(ledger, "direct") +
                     number_at(ledger, "rounding"),
                 number_at(truth, "libraries") + number_at(truth, "blocks"));
    assert_equal(number_at(ledger, "unexplained"), 0);
}

Test(ledger, is_true_in_a_container_under_mig_and_with_no_figure_for_a_process) {
    const char *quirks[] = {"", "--quirk host-pids", "--quirk mig", "--quirk no-process-memory"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        json_t *end = ledger_at(
            report_of(format(CROWDED "%s", quirks[i]), "\"$PROGRAMS/compiles\" graphs_kept"), 0,
            "end");
        assert_ledger_is_true(end, "at_exit_0");
        cr_assert_gt(number_at(end, "graphs"), 0);
    }
}

Test(ledger, follows_cuda_visible_devices) {
    json_t *root =
        report_of(CROWDED "--devices 3", "CUDA_VISIBLE_DEVICES=2,0 \"$PROGRAMS/workload\" leak");
    assert_ledger_is_true(ledger_at(root, 0, "end"), "at_exit_0");
    assert_equal(number_at(ledger_at(root, 0, "end"), "direct"), 100 * 64 * KIB);
}

Test(ledger, is_true_at_a_failure_inside_a_library) {
    record(CROWDED "--capacity 1300MiB", "\"$PROGRAMS/dropout\" dynamic 5000");
    json_t *failure = ledger_at(report(), 0, "failure");
    assert_ledger_is_true(failure, "at_failure");
    cr_assert_gt(number_at(failure, "libraries"), 100 * (int64_t)MIB);
}

Test(ledger, parts_pytorchs_pool_by_purpose_and_by_layer) {
    json_t *own = parse(record(CROWDED "--quirk host-pids", with_torch("parts.py")).out);
    json_t *end = ledger_at(report(), 0, "end");
    assert_ledger_is_true(end, "at_exit_0");
    const char *parts[] = {"parameters", "gradients", "optimizer_state"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_equal_at(parts[i], number_at(at(end, "tensors"), parts[i]),
                        number_at(own, parts[i]));
    assert_equal(number_at(end, "pool_in_use"), number_at(own, "pool_in_use"));
    assert_equal(number_at(end, "pool_cached"),
                 number_at(own, "reserved") - number_at(own, "pool_in_use"));
    // Two of cuBLAS's handles with their blocks, and one of cuDNN's for each thread.
    assert_equal(number_at(end, "libraries"),
                 2 * (2 * MIB + KIB + 128 * KIB + 8 * MIB) + 2 * 8 * MIB);
    // The images, the convolution's output, two statistics, the mean and the loss.
    assert_equal(number_at(end, "tensors.activations"), 96 * KIB + 512 * KIB + 4 * 512ULL);
    cr_assert_str_eq(text_at(end, "layers.0.path"), "network");
    cr_assert_str_eq(text_at(end, "layers.1.path"), "network.head");
    assert_equal(number_at(end, "layers.1.gradients"), number_at(own, "head_gradients"));
    cr_assert_str_eq(text_at(end, "layers.3.path"), "network.stem.0");
    assert_equal(number_at(end, "layers.3.activations"), 512 * KIB);
}

Test(ledger, is_given_at_any_step_or_time) {
    record("", "\"$PROGRAMS/workload\" leak");
    json_t *root = parse(output_of("\"$BUILD/analyzer\" report --json --at step:41 trace.db"));
    assert_equal(number_at(ledger_at(root, 0, "at"), "direct"), 41 * 64 * KIB);
    const char *text = output_of(format("\"$BUILD/analyzer\" report --at %fs --at 7 trace.db",
                                        json_real_value(at(ledger_at(root, 0, "at"), "seconds"))));
    assert_contains(text, "step 7");
    assert_contains(text, "used, as in nvidia-smi");
    struct outcome outcome = shell("\"$BUILD/analyzer\" report --at 101 trace.db");
    assert_equal(outcome.status, 2);
    assert_one_warning(outcome, "past the run's last, 100");
}

Test(ledger, has_no_figure_that_nvml_did_not_give) {
    record("--quirk no-nvml", "\"$PROGRAMS/workload\" leak");
    json_t *end = ledger_at(report(), 0, "end");
    const char *lines[] = {"other_processes", "context", "modules", "unexplained", "used", "free"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        cr_assert(json_is_null(at(end, lines[i])), "%s", lines[i]);
}

Test(ledger, names_a_neighbour_that_grows) {
    skip_if_quick();
    json_t *root = report_of("--other-growth 1MiB", "\"$PROGRAMS/workload\" slow_steps");
    assert_verdict(root, "stable", 1);
    cr_assert_str_eq(text_at(root, "findings.0.kind"), "other-process");
    assert_near(number_at(root, "findings.0.bytes_per_step"), 10 * MIB, 0.2);
}
