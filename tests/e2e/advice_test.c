// Advice is tested by taking it.
#include "tests/support/job.h"

SCRATCH_SUITE(advice);
SCRATCH_SUITE(reported);

static json_t *run_on(const char *capacity, const char *job) {
    shell(format("rm -f trace.db; \"$BUILD/simgpu\" --capacity %s -- \"$BUILD/analyzer\" run -- %s",
                 capacity, job));
    return report();
}

static json_t *run_with(const char *capacity, const char *arguments) {
    return run_on(capacity, with_torch(format("advice.py %s", arguments)));
}

static json_t *change_named(json_t *root, const char *name) {
    json_t *changes = at(root, "changes");
    size_t i = 0;
    while (i < json_array_size(changes) &&
           strcmp(text_at(json_array_get(changes, i), "change"), name) != 0)
        i++;
    cr_assert_lt(i, json_array_size(changes), "%s", dump(changes));
    return json_array_get(changes, i);
}

// `taken` is the first change, as advice.py knows it.
static json_t *take_advice(const char *capacity, const char *settings, const char *taken) {
    json_t *root = run_with(capacity, settings);
    cr_assert_str_eq(text_at(root, "verdict"), "oom");
    cr_assert(starts_with(taken, text_at(root, "changes.0.change")), "%s",
              dump(at(root, "changes")));
    cr_assert(json_is_true(at(root, "need.at_least")) &&
              json_is_null(at(root, "need.likely_allocated")));
    cr_assert(json_is_null(at(root, "changes.0.peak_allocated")));
    json_t *after = run_with(capacity, format("%s %s", settings, taken));
    cr_assert_str_neq(text_at(after, "verdict"), "oom");
    cr_assert_leq(number_at(root, "need.peak_allocated"),
                  number_at(run_with("80GiB", settings), "memory.peak_allocated"));
    return root;
}

Test(advice, checkpointing_saves_a_first_pass_that_died) {
    json_t *root = take_advice("2GiB", "batch=64", "checkpointing");
    cr_assert_str_eq(text_at(root, "oom.phase"), "forward");
    assert_contains(text_at(root, "oom.layer"), "network.blocks.");
}

Test(advice, a_fused_optimizer_saves_the_first_update) {
    json_t *root = take_advice("1500MiB", "width=1024 batch=1 length=64", "optimizer");
    assert_contains(text_at(root, "findings.0.summary"), "first update");
}

Test(advice, a_checkpoint_is_let_go) {
    json_t *root = take_advice("1700MiB", "width=1024 batch=1 length=64 resumes=1", "release");
    assert_site(root, "unused", "advice.py", "checkpoint");
    assert_contains(text_at(root, "findings.0.holder"), "saved");
}

Test(advice, an_evaluation_needs_no_graph) {
    json_t *root = take_advice("1800MiB", "evaluates=1 batch=32 length=160", "no-grad");
    assert_site(root, "peak", "advice.py", "evaluation");
}

Test(advice, one_long_batch_is_capped) {
    json_t *root = take_advice("2GiB", "long_step=5", "max-length");
    assert_contains(text_at(root, "findings.0.summary"), "Step 5 is far larger");
}

Test(advice, a_batch_is_not_divided_into_more_parts_than_it_has_samples) {
    json_t *root = run_with("1500MiB", "batch=2 length=16384");
    assert_contains(dump(at(root, "changes")),
                    "lower the batch size (the model's input has 2 rows),");
    assert_lacks(dump(at(root, "changes")), "input-size");
}

Test(advice, a_single_sample_is_shortened) {
    json_t *root = run_with("2GiB", "batch=1 length=16384");
    assert_lacks(dump(at(root, "changes")), "lower the batch");
    assert_contains(text_at(change_named(root, "input-size"), "text"), "already 1");
}

Test(advice, a_setting_comes_before_a_loss_in_chunks_if_the_logits_are_the_smaller_part) {
    json_t *root = take_advice("2GiB", "words=16000 layers=14", "checkpointing");
    assert_contains(dump(at(root, "changes")), "chunked-loss");
}

Test(advice, large_logits_are_made_in_chunks) {
    take_advice("2GiB", "words=50000 width=128", "chunked-loss");
}

Test(advice, a_death_outside_the_pool_is_a_failure_with_a_ledger) {
    record("--capacity 2GiB", with_torch("squeezed.py no_room_for_cublas"));
    json_t *root = report();
    cr_assert_str_eq(text_at(root, "verdict"), "oom");
    assert_equal(number_at(root, "oom.site.line"), marked_line("squeezed.py", "cublas"));
    cr_assert_lt(number_at(root, "oom.free"), 12 * MIB);
}

Test(advice, a_cache_split_among_streams_is_put_down_to_the_line_that_makes_them) {
    json_t *root = report_of("", with_torch("squeezed.py stream_for_each_epoch"));
    assert_site(root, "fragmentation", "squeezed.py", "stream");
    assert_contains(text_at(root, "findings.0.summary"), "streams");
}

Test(advice, a_small_view_keeps_its_base) {
    json_t *root = report_of_run("", with_torch("squeezed.py slices_of_large_outputs"), NULL);
    assert_contains(text_at(root, "findings.0.evidence"), "a view of 1.0 KiB");
    assert_contains(text_at(root, "findings.0.fix"), ".clone()");
}

Test(advice, a_graph_that_awaits_its_backward_pass_is_known_with_no_holder_scan) {
    setenv("VRAMTRACE_HOLDERS", "0", 1);
    const char *jobs[] = {"in_a_later_step", "in_the_first_step", "with_no_graph"};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        output_of("rm -f trace.db");
        record("--capacity 1GiB", with_torch(format("squeezed.py many_calls_%s", jobs[i])));
        json_t *root = report();
        bool has_graph = strcmp(jobs[i], "with_no_graph") != 0;
        assert_site(root, has_graph ? "peak" : "retained", "squeezed.py", "calls");
        assert_contains(text_at(root, "findings.0.fix"),
                        has_graph ? "call backward() on each" : "detach()");
    }
}

Test(advice, says_when_a_setting_is_on_and_has_no_effect) {
    const char *const CASES[][3] = {
        {"batch_size", "batch", "batches of 32, though its arguments say 2"},
        {"checkpointing", "checkpointing", "does nothing while its layers are in eval()"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        json_t *root =
            run_on("1500MiB", with_framework("transformers",
                                             format("overridden_settings.py %s", CASES[i][0])));
        assert_contains(text_at(change_named(root, CASES[i][1]), "text"), CASES[i][2]);
        cr_assert_str_eq(text_at(root, "findings.0.summary"), text_at(root, "job.conflict"));
    }
}

static void assert_answers(const char *scenario) {
    skip_if_quick();
    assert_contains(output_of(format("\"$SOURCE/tools/bench\" diagnosis --only '^torch %s' "
                                     "--board \"$SCENARIOS/reported.txt\" --every %d",
                                     scenario, getenv("ALL_TESTS") ? 1 : 6)),
                    "right first findings");
}

Test(reported, leaks_get_their_answers) {
    assert_answers("reported_leaks");
}

Test(reported, peaks_get_their_answers) {
    assert_answers("reported_peaks");
}

Test(reported, large_tensors_get_their_answers) {
    assert_answers("reported_tensors");
}
