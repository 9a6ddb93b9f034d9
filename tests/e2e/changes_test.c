// `simulate` tries changes by running them.
#include "tests/support/simulating.h"

SCRATCH_SUITE(changes);
SCRATCH_SUITE(like);

static void take_changes(const char *pattern) {
    skip_if_quick();
    assert_contains(output_of(format("python3 \"$SOURCE/tests/support/take_changes.py\" \"$BUILD\" "
                                     "\"$(\"$SOURCE/tools/env\" transformers)\" %d '%s'",
                                     getenv("ALL_TESTS") ? 1 : 100, pattern)),
                    ", and ");
}

Test(changes, to_a_trainers_settings_give_the_peak_of_their_words) {
    skip_unless_all();
    take_changes("^[a-e].* trainer");
}

Test(changes, to_a_trainers_model_give_the_peak_of_their_words) {
    skip_unless_all();
    take_changes("^[f-z].* trainer");
}

Test(changes, to_a_loop_give_the_peak_of_their_words) {
    skip_unless_all();
    take_changes("loop");
}

// CI takes one of all the changes, by the commit.
Test(changes, to_a_pipeline_give_the_peak_of_their_words) {
    skip_unless_all();
    take_changes(getenv("ALL_TESTS") ? "pipeline" : "");
}

Test(changes, are_combined_where_none_is_enough) {
    json_t *root = answer_of("--memory 1050MiB", with_cold_torch("changes/loop.py pairs"), 1);
    cr_assert(json_is_true(at(root, "changes.0.measured")) &&
                  json_is_true(at(root, "changes.0.fits")),
              "%s", dump(at(root, "changes")));
    assert_contains(text_at(root, "changes.0.text"), "checkpoint");
    assert_contains(text_at(root, "changes.0.text"), ". Also ");
    assert_contains(dump(at(root, "changes")), "\"fits\": false");
}

Test(changes, are_not_run_when_that_is_asked) {
    json_t *root = answer_of("--memory 1GiB --no-changes", with_cold_torch("changes/loop.py"), 1);
    cr_assert(json_is_false(at(root, "changes.0.measured")));
    cr_assert(json_is_null(at(root, "changes.0.peak_allocated")) &&
              json_is_null(at(root, "changes.0.fits")));
    cr_assert_gt(number_at(root, "changes.0.acts_on"), 500 * (int64_t)MIB);
}

Test(changes, that_are_interrupted_leave_the_verdict) {
    struct outcome outcome = shell(format(
        SIMULATE
        "--memory 1GiB -- %s >out & "
        "until grep -q 'Does not fit' out; do sleep 0.1; done; sleep 1; kill -TERM $!; wait $!",
        with_cold_torch("changes/loop.py")));
    assert_equal(outcome.status, 1);
    assert_contains(read_file("out", NULL), "Not run, since the run was");
}

Test(changes, to_frozen_weights_that_do_not_fit_are_four_bits) {
    skip_unless_all();
    json_t *root =
        answer_of("--memory 1500MiB",
                  with_framework("transformers", "changes/trainer.py adapters short large"), 1);
    assert_contains(text_at(root, "changes.0.text"), "load_in_4bit=True");
    cr_assert(json_is_true(at(root, "changes.0.fits")));
}

Test(changes, that_page_to_the_host_leave_their_managed_memory_out_of_the_need) {
    output_of(
        "echo 'import ctypes as c; cuda, at = c.CDLL(\"libcuda.so.1\"), c.c_void_p()\n"
        "cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(c.byref(at), 0); cuda.cuCtxSetCurrent(at)\n"
        "assert not cuda.cuMemAlloc_v2(c.byref(at), c.c_size_t(1 << 30))\n"
        "assert not cuda.cuMemFree_v2(at)\n"
        "assert not cuda.cuMemAllocManaged(c.byref(at), c.c_size_t(20 << 30), 1)' >paged.py");
    json_t *root = answer_of("--card T4", "python3 paged.py", 0);
    assert_equal(number_at(root, "need.peak_allocated"), GIB);
    assert_equal(number_at(root, "simulation.managed_bytes"), 20 * GIB);
}

Test(like, takes_the_card_and_says_whether_the_runs_agree) {
    record("--card T4 --capacity 3GiB --other-process 1GiB --context 300MiB",
           with_cold_torch("advice.py batch=64"));
    json_t *failure = report();
    assert_contains(text_at(failure, "need.command"), "vramtrace simulate --like trace.db -- ");
    json_t *root =
        answer_of("--no-changes --like trace.db", with_cold_torch("advice.py batch=64"), 1);
    cr_assert(json_is_true(at(root, "simulation.agrees")), "%s",
              text_at(root, "simulation.agreement"));
    assert_near(number_at(root, "need.room"), (double)number_at(failure, "need.room"), 0.02);

    root = answer_of("--like trace.db", with_cold_torch("advice.py batch=2"), 0);
    cr_assert(json_is_false(at(root, "simulation.agrees")));
    assert_contains(text_at(root, "simulation.agreement"), "Their commands differ");
    root = answer_of("--like trace.db", with_cold_torch("changes/loop.py short"), 0);
    assert_contains(text_at(root, "simulation.agreement"), "of another job");
}

Test(like, refuses_a_file_that_is_no_trace) {
    output_of("echo 'CUDA error: out of memory' >error.txt");
    struct outcome outcome = shell(SIMULATE "--like error.txt -- true");
    assert_equal(outcome.status, 2);
    assert_contains(outcome.err, "is not a vramtrace trace");
}
