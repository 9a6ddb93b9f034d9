// The public recordings from real GPUs, which are kept beside the project.
#include <unistd.h>

#include "tests/support/job.h"

SCRATCH_SUITE(recordings);

#define FOLDER SOURCE_FOLDER "/../shared/recordings/"

static json_t *answer(const char *arguments) {
    if (access(FOLDER, R_OK) != 0)
        cr_skip_test("there is no " FOLDER);
    return parse(output_of(format("cd '" FOLDER "' && \"$BUILD/analyzer\" %s", arguments)));
}

Test(recordings, have_the_totals_that_python_finds_and_no_false_alarm) {
    skip_if_quick();
    static const char *const VERDICTS[][2] = {
        {"snapshots/context-128.pickle", "inconclusive"},
        {"snapshots/context-256.pickle", "inconclusive"},
        {"snapshots/context-512.pickle", "inconclusive"},
        {"snapshots/no-history.pickle", "inconclusive"},
        {"snapshots/no-timestamps.pickle", "inconclusive"},
        {"snapshots/oom-three-devices.pickle", "oom"},
        {"snapshots/repeated-snapshots.pickle", "stable"},
        {"snapshots/starts-mid-run.pickle", "inconclusive"},
        {"snapshots/three-steps.pickle", "inconclusive"},
        {"profiler/resnet50-2021.pt.trace.json.gz", "stable"},
        {"profiler/alexnet-no-memory.json.gz", "inconclusive"},
        {"nsight/gemm-pipeline.sqlite", "stable"},
        {"nsight/spmm.sqlite", "stable"},
        {"nsight/no-memory-table.sqlite", "inconclusive"},
        {"nvidia-smi/fifty-minutes.csv", "stable"},
        {"nvidia-smi/powershell-utf16.csv", "stable"},
        {"nvidia-smi/own-columns.csv", "inconclusive"},
    };
    for (size_t i = 0; i < COUNT_OF(VERDICTS); i++) {
        const char *file = VERDICTS[i][0];
        json_t *root = answer(format("report --json %s", file));
        assert_verdict(root, VERDICTS[i][1], strcmp(VERDICTS[i][1], "oom") == 0);
        json_t *totals = parse(
            output_of(format("python3 \"$SOURCE/tests/support/totals.py\" '" FOLDER "%s'", file)));
        const char *key;
        json_t *value;
        json_object_foreach(totals, key, value)
            cr_expect_eq(number_at(root, key), json_integer_value(value), "%s of %s is %s, not %s",
                         key, file, dump(at(root, key)), dump(value));
    }
}

Test(recordings, a_first_pass_that_ran_out_is_no_leak) {
    json_t *root = answer("report --json snapshots/oom-three-devices.pickle");
    cr_assert_str_eq(text_at(root, "oom.cause"), "peak");
    assert_equal(number_at(root, "oom.requested"), 5308694528);
    assert_equal(number_at(root, "oom.site.line"), 181);
    assert_equal(number_at(root, "oom.free"), 95682560);
    cr_assert_str_eq(text_at(root, "tensors.0.role"), "activations");
}

Test(recordings, two_lengths_foretell_a_third) {
    json_t *root = answer("fit --json --sizes 128,256 --predict 512 snapshots/context-128.pickle "
                          "snapshots/context-256.pickle");
    assert_near(number_at(root, "peak_allocated"), 43810334720, 0.02);
}

// The peak moves into the attention, whose scores are small in the recorded runs. The run at 512
// is under autocast, and so belongs to another series.
Test(recordings, a_peak_that_moves_is_foretold_with_or_without_an_odd_run) {
    if (access(FOLDER "snapshots/inference-1024.pickle", R_OK) != 0)
        cr_skip_test("there is no " FOLDER "snapshots/inference-1024.pickle");
    double truth = (double)number_at(answer("report --json snapshots/inference-1024.pickle"),
                                     "memory.peak_allocated");
    for (int runs = 2; runs <= 3; runs++) {
        json_t *root = answer(
            format("fit --json --predict 1024 --sizes 128,256%s "
                   "snapshots/inference-128.pickle snapshots/inference-256.pickle %s",
                   runs == 3 ? ",512" : "", runs == 3 ? "snapshots/inference-512.pickle" : ""));
        assert_near(number_at(root, "peak_allocated"), truth, 0.001);
        cr_assert_leq(number_at(root, "peak_allocated_range.0"), truth);
        cr_assert_geq(number_at(root, "peak_allocated_range.1"), truth);
    }
}
