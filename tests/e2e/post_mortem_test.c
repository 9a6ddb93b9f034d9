#include "tests/support/job.h"

SCRATCH_SUITE(post_mortem);
SCRATCH_SUITE(waste);

static json_t *died(const char *options, const char *scenario, const char *cause) {
    assert_contains(record(options, with_torch(format("squeezed.py %s", scenario))).err,
                    "CUDA out of memory");
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    cr_assert_str_eq(text_at(root, "oom.cause"), cause);
    return root;
}

// Runs it again with each setting that the finding advises, and returns how many those were.
static int assert_advice_holds(json_t *root, const char *options, const char *scenario) {
    int advised = 0;
    size_t index;
    json_t *outcome;
    json_array_foreach(at(root, "findings.0.settings"), index, outcome) {
        if (!json_is_true(at(outcome, "advised")))
            continue;
        advised++;
        assert_contains(text_at(root, "findings.0.fix"), text_at(outcome, "setting"));
        const char *peak = output_of(format("PYTORCH_CUDA_ALLOC_CONF=%s \"$BUILD/simgpu\" %s -- %s",
                                            text_at(outcome, "setting"), options,
                                            with_torch(format("squeezed.py %s", scenario))));
        assert_near(number_at(outcome, "peak_reserved"), strtoll(peak, NULL, 10), 0.02);
    }
    return advised;
}

Test(post_mortem, names_the_blocks_that_pin_the_cache_and_the_settings_that_help) {
    json_t *root = died("--capacity 4GiB", "pinned_segments", "fragmentation");
    assert_finding(root, "fragmentation", "squeezed.py", "pinned_segments", 0);
    cr_assert_gt(number_at(root, "oom.cached"), number_at(root, "oom.requested"));
    assert_near(number_at(root, "oom.largest_free_piece"),
                (double)number_at(root, "oom.requested") / 3, 0.05);
    assert_equal(assert_advice_holds(root, "--capacity 4GiB", "pinned_segments"), 2);
}

Test(post_mortem, blames_another_process_from_inside_a_container) {
    json_t *root = died("--capacity 4GiB --other-process 2GiB --quirk host-pids",
                        "needs_two_gibibytes", "other-process");
    assert_equal(number_at(root, "findings.0.bytes"), 2 * GIB);
    cr_assert_str_eq(text_at(root, "findings.0.confidence"), "high");
}

Test(post_mortem, blames_a_context_that_takes_half_the_card) {
    json_t *root =
        died("--capacity 4GiB --context 1986MiB", "needs_two_gibibytes", "fixed-overhead");
    assert_contains(text_at(root, "findings.0.evidence"), "context 1.9 GiB; modules");
}

Test(post_mortem, says_that_activations_fill_the_card_and_that_no_setting_helps) {
    json_t *root = died("--capacity 4GiB", "large_batch", "peak");
    cr_assert_str_eq(text_at(root, "tensors.0.role"), "activations");
    assert_contains(text_at(root, "oom.explanation"), "no setting of the allocator helps");
}

Test(post_mortem, does_not_take_a_model_that_is_too_large_for_a_leak) {
    assert_contains(text_at(died("--capacity 4GiB", "large_model", "peak"), "findings.0.summary"),
                    "does not fit as it is being loaded");
}

Test(post_mortem, does_not_take_a_loop_over_layers_for_steps_that_leak) {
    json_t *root = died("--capacity 4GiB", "first_pass_through_many_layers", "peak");
    assert_contains(text_at(root, "findings.0.summary"), "The activations");
}

Test(post_mortem, two_passes_through_many_layers_are_too_few_to_judge) {
    assert_verdict(report_of("", with_torch("squeezed.py two_passes_through_many_layers")),
                   "inconclusive", 0);
}

Test(post_mortem, does_not_take_the_loading_of_weights_for_growth) {
    assert_verdict(report_of("", with_torch("squeezed.py stops_after_loading")), "inconclusive", 0);
}

Test(post_mortem, tells_the_jobs_own_limit_from_a_full_card) {
    assert_contains(text_at(died("", "capped", "peak"), "oom.explanation"),
                    "a limit set in the job");
}

Test(post_mortem, is_not_held_after_a_retry) {
    json_t *root = report_of("", with_torch("squeezed.py retry"));
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "events.retries"), 1);
}

Test(waste, a_cache_that_outgrows_its_use_gets_a_setting_that_stops_it) {
    json_t *root = report_of("", with_torch("squeezed.py growing_images"));
    assert_verdict(root, "growing", 1);
    cr_assert_str_eq(text_at(root, "findings.0.kind"), "fragmentation");
    assert_equal(assert_advice_holds(root, "", "growing_images"), 1);
}

Test(waste, a_stray_context_is_put_down_to_its_line) {
    json_t *root = report_of("--devices 2 --context 725MiB",
                             with_torch("squeezed.py checkpoint_on_the_first_device"));
    assert_verdict(root, "stable", 1);
    assert_finding(root, "fixed-overhead", "squeezed.py", "checkpoint", 0);
    assert_equal(number_at(root, "findings.0.device"), 0);
    assert_equal(number_at(root, "findings.0.bytes"), 727 * MIB);
}

Test(post_mortem, explains_one_long_graph_beside_another_pool_that_grows) {
    shell(format("\"$BUILD/simgpu\" --capacity 1GiB -- \"$BUILD/analyzer\" run -- %s",
                 with_torch("beside_an_arena.py \"$BUILD/libonnxruntime_arena.so\"")));
    cr_assert_str_eq(text_at(report(), "oom.cause"), "peak");
}
