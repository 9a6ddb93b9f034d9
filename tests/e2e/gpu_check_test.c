// The hardware check must not pass what it did not see, and its calibration must load.
#include "tests/support/job.h"

SCRATCH_SUITE(gpu_check);

// Runs a job that is expected to die of an out-of-memory error, and gives the table.
static const char *table_after(const char *job) {
    return shell(format("GPU_CHECK_JOB_SECONDS=1 bash -c 'out=. programs=none; "
                        "source \"$SOURCE/tools/hardware/rows.sh\"; "
                        "EXPECTED_STATUS=1 run job sh -c \"echo out of memory >&2; %s\"'",
                        job))
        .out;
}

Test(gpu_check, fails_a_job_that_hangs_or_crashes_after_its_message) {
    cr_assert_str_empty(table_after("exit 1"));
    assert_contains(table_after("exec sleep 60"), "exit status 124");
    assert_contains(table_after("kill -SEGV \\$\\$"), "exit status 139");
}

Test(gpu_check, does_not_pass_when_rows_were_skipped) {
    struct outcome outcome = shell("GPU_CHECK_SECONDS=1 \"$SOURCE/tools/gpu-check\" --simulated "
                                   "--out results --only cuda_assumptions");
    assert_equal(outcome.status, 3);
    assert_contains(read_file("results/results.txt", NULL), "out of time");
}

#define CALIBRATED "\"$BUILD/simgpu\" --calibration card.txt -- \"$BUILD/calibrate\""

Test(gpu_check, a_calibration_measures_again_as_it_was_given) {
    output_of("printf '\\357\\273\\277name Some Card\\r\\ntotal_bytes 8589934592\\r\\n\\r\\n"
              "context_bytes 314572800 # measured\\r\\n' >card.txt");
    const char *measured = output_of(CALIBRATED);
    assert_contains(measured, "name Some Card\n");
    assert_contains(measured, "total_bytes 8589934592\n");
    assert_contains(measured, "context_bytes 314572800\n");
}

Test(gpu_check, names_the_line_of_a_calibration_that_is_wrong) {
    struct outcome outcome = shell("printf 'name A\\ntotal_bytes 8,5\\n' >card.txt; " CALIBRATED);
    assert_equal(outcome.status, 2);
    assert_contains(outcome.err, "line 2 of card.txt");
}
