// The list of live tensors, and the search for the largest setting that fits.
#include "tests/support/job.h"

SCRATCH_SUITE(tensors);

#define OUTPUT_BYTES (8 * 512 * 1024 * (int64_t)2)

static const char *compact(json_t *value) {
    return json_dumps(value, JSON_COMPACT);
}

Test(tensors, are_listed_at_the_failure_with_the_request) {
    shell(format("\"$BUILD/simgpu\" --card T4 -- \"$BUILD/analyzer\" run -o trace.db -- %s",
                 with_cold_torch("known_shapes.py 8 fails")));
    json_t *root = report();
    cr_assert_str_eq(compact(at(root, "oom.shape")), "[4,1048576,65536]");
    cr_assert_str_eq(text_at(root, "oom.dtype"), "float16");

    json_t *largest = at(root, "tensors.0");
    cr_assert_str_eq(compact(at(largest, "shape")), "[8,512,1024]");
    cr_assert_str_eq(text_at(largest, "dtype"), "bfloat16");
    assert_equal(number_at(largest, "bytes"), number_at(largest, "count") * OUTPUT_BYTES);
    cr_assert_geq(number_at(largest, "count"), 10);
    cr_assert_leq(number_at(largest, "since_step"), 1);
    assert_equal(number_at(largest, "site.line"), marked_line("known_shapes.py", "kept"));
    assert_contains(text_at(largest, "holder"), "kept[…]");

    int64_t listed = 0;
    for (size_t i = 0; i < json_array_size(at(root, "tensors")); i++)
        listed += number_at(root, format("tensors.%zu.bytes", i));
    assert_equal(listed, number_at(root, "oom.allocated"));

    const char *text = output_of("\"$BUILD/analyzer\" report trace.db");
    assert_contains(text, "asked for float16 [4, 1048576, 65536]");
    assert_contains(text, "× bfloat16 [8, 512, 1024]");
    assert_contains(text, "1 × float32 [4096, 1024]   parameters");
    output_of("\"$BUILD/analyzer\" summarize -o summary.json trace.db");
    assert_contains(output_of("\"$BUILD/analyzer\" report summary.json"),
                    "× bfloat16 [8, 512, 1024]");
    assert_contains(output_of("\"$BUILD/analyzer\" sql trace.db \"select count(*) from allocations "
                              "where shape = 'bfloat16[8,512,1024]'\""),
                    "12");
}

static json_t *facts_of(const char *options, const char *job) {
    setenv("VRAMTRACE_HOLDERS", "1", 1);
    record(options, with_torch(format("job_facts.py %s", job)));
    return report();
}

Test(tensors, that_are_copies_of_a_weight_are_called_so) {
    json_t *root = facts_of("--capacity 1GiB", "weights_converted_at_each_call");
    cr_assert_str_eq(text_at(root, "tensors.0.copy_of"), "cell.0");
    cr_assert_str_eq(text_at(root, "oom.operator"), "linear");
    cr_assert_str_eq(compact(at(root, "job.inputs.0.shape")), "[8,2048]");
    cr_assert(json_is_true(at(root, "job.autocast")) && json_is_true(at(root, "job.gradients")));
    cr_assert_str_eq(text_at(root, "job.optimizer"), "Adam");
    assert_contains(text_at(root, "findings.0.fix"), "cache_enabled=True");
    assert_contains(
        output_of("\"$BUILD/analyzer\" sql trace.db 'select dtype, shape from tensors limit 1'"),
        "bfloat16\t[2048, 2048]");
    output_of("\"$BUILD/analyzer\" summarize -o summary.json trace.db");
    cr_assert(
        json_equal(at(parse(output_of("\"$BUILD/analyzer\" report --json summary.json")), "job"),
                   at(root, "job")));
}

Test(tensors, of_an_earlier_pass_have_their_age_and_holder) {
    json_t *root = facts_of("--capacity 1100MiB", "outputs_of_a_deleted_model");
    cr_assert_str_eq(text_at(root, "tensors.0.age"), "earlier_pass");
    cr_assert_str_eq(text_at(root, "tensors.0.operator"), "relu or clamp");
    assert_contains(text_at(root, "findings.0.holder"), "scores → autograd graph");
    cr_assert_str_eq(text_at(root, "changes.0.change"), "no-grad");
}

Test(tensors, of_several_cards_stand_side_by_side) {
    json_t *root = facts_of("--capacity 1400MiB --devices 4", "loss_on_the_first_card");
    cr_assert(json_is_null(at(root, "steps")));
    cr_assert_str_eq(text_at(root, "changes.0.change"), "parallel-loss");
    assert_contains(output_of("\"$BUILD/analyzer\" report trace.db"),
                    "GPU 0       GPU 1       GPU 2");
}

Test(tensors, that_fill_the_card_on_purpose_are_no_fault) {
    assert_verdict(facts_of("--capacity 4GiB", "cache_that_fills_the_card"), "stable", 0);
}

Test(tensors, leave_much_idle_in_the_pool_of_graphs_that_grow) {
    json_t *root = facts_of("", "graphs_captured_smallest_first");
    assert_contains(text_at(root, "idle_pools.0.name"), "CUDA graphs");
    assert_contains(text_at(root, "findings.0.fix"), "capture the largest graph first");
}

Test(tensors, in_a_gradient_that_was_assigned_do_not_blame_create_graph) {
    json_t *root = facts_of("", "gradient_assigned_with_its_graph");
    assert_contains(text_at(root, "findings.0.fix"), "put in .grad");
}

Test(tensors, are_compared_by_diff) {
    record("", with_torch("advice.py batch=4"));
    output_of("mv trace.db small.db");
    record("", with_torch("advice.py batch=64"));
    json_t *root = parse(output_of("\"$BUILD/analyzer\" diff --json trace.db small.db"));
    cr_assert_str_eq(text_at(root, "tensors.0.role"), "activations");
    assert_equal(number_at(root, "tensors.0.bytes.0"), 8 * 64 * 256 * 2048 * (int64_t)4);
    assert_equal(number_at(root, "tensors.0.bytes.1"), 0);
}

static struct outcome largest(const char *option, const char *job) {
    return shell(format("\"$BUILD/analyzer\" simulate --memory 1GiB --json --largest %s -- %s",
                        option, job));
}

// It takes so many MiB from the driver.
#define TAKES(size) \
    "python3 -c 'import ctypes as c, sys; d = c.CDLL(\"libcuda.so.1\"); d.cuInit(0); " \
    "p = c.c_void_p(); d.cuDevicePrimaryCtxRetain(c.byref(p), 0); d.cuCtxSetCurrent(p); " \
    "d.cuMemAlloc_v2(c.byref(p), c.c_size_t((" size ") << 20))'"

Test(tensors, of_the_largest_setting_fit_and_those_of_the_next_do_not) {
    struct outcome outcome = largest("side", TAKES("2 * {side} * {side}"));
    cr_assert_eq(outcome.status, 0, SHOWN, outcome.err);
    json_t *root = parse(outcome.out);
    int64_t side = number_at(root, "largest.value");
    assert_equal(number_at(root, "need.peak_allocated"), 2 * side * side * (int64_t)MIB);
    const char *once = "\"$BUILD/analyzer\" simulate --memory 1GiB -- " TAKES("2 * %d * %d");
    assert_equal(shell(format(once, (int)side, (int)side)).status, 0);
    assert_equal(shell(format(once, (int)side + 1, (int)side + 1)).status, 1);
}

Test(tensors, that_have_no_largest_setting_say_why) {
    const struct {
        const char *option, *job, *words;
        int status;
    } CASES[] = {{"batch", TAKES("8"), "the command has no {batch}", 2},
                 {"n=9..3", TAKES("{n}"), "bounds from 1", 2},
                 {"n", TAKES("8 + 0 * {n}"), "does not rise with n", 2},
                 {"n=2000..", TAKES("{n}"), "even with n = 2,000", 1},
                 {"n", TAKES("8 // ({n} - 1)"), "with n = 1 there is no answer", 2}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct outcome outcome = largest(CASES[i].option, CASES[i].job);
        assert_contains(format("%s%s", outcome.out, outcome.err), CASES[i].words);
        assert_equal(outcome.status, CASES[i].status);
    }
}
