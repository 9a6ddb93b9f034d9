// The pools of the other frameworks, on their real wheels: TensorFlow, JAX and ONNX Runtime on the
// simulated device; Paddle, MegEngine and MindSpore on the CPU. tools/test --all adds older ones.
#include "tests/support/job.h"

SCRATCH_SUITE(pools);
SCRATCH_SUITE(old_pools);

static json_t *run(const char *environment, const char *job, struct outcome *outcome) {
    return report_of_run("", with_framework(environment, job), outcome);
}

static void assert_own_totals(json_t *root, struct outcome outcome) {
    if (!strstr(outcome.out, "\"peak_allocated\": null"))
        assert_figures(root, outcome.out);
}

static void assert_leak(const char *environment, const char *framework) {
    struct outcome outcome;
    json_t *root = run(environment, format("pool_jobs.py %s leaks", framework), &outcome);
    assert_verdict(root, "growing", 1);
    // No step is lost, however far the framework's own threads lag behind Python.
    assert_equal(number_at(root, "steps"), 40);
    assert_finding(root, "retained", "pool_jobs.py", framework, 256 * KIB);
    assert_own_totals(root, outcome);
    assert_contains(text_at(root, "findings.0.holder"), "history[");
    if (strcmp(framework, "jax") == 0)
        cr_assert_str_eq(text_at(root, "tensors.0.dtype"), "float32");
}

static void assert_fixed(const char *environment, const char *framework) {
    struct outcome outcome;
    json_t *root = run(environment, format("pool_jobs.py %s fixed", framework), &outcome);
    assert_verdict(root, "stable", 0);
    assert_own_totals(root, outcome);
}

#define FRAMEWORK(name, environment) \
    Test(pools, name##_names_a_leak_with_its_holder) { \
        assert_leak(environment, #name); \
    } \
    Test(pools, name##_is_stable_once_fixed) { \
        assert_fixed(environment, #name); \
    }

FRAMEWORK(tensorflow, "tensorflow")
FRAMEWORK(jax, "jax-cuda")
FRAMEWORK(paddle, "paddle")
FRAMEWORK(megengine, "megengine")
FRAMEWORK(mindspore, "mindspore")

#define OLD_RELEASE(name, environment) \
    Test(old_pools, name) { \
        assert_leak(environment, #name); \
        assert_fixed(environment, #name); \
    }

OLD_RELEASE(tensorflow, "tensorflow-2.18")
OLD_RELEASE(jax, "jax-0.4")
OLD_RELEASE(paddle, "paddle-2.6")

Test(pools, tensorflow_runs_out_at_an_operation) {
    const char *job = with_framework("tensorflow", "pool_jobs.py tensorflow runs_out");
    shell(format("\"$BUILD/simgpu\" --capacity 4GiB -- \"$BUILD/analyzer\" run -- %s", job));
    json_t *root = report();
    cr_assert_str_eq(text_at(root, "verdict"), "oom");
    assert_finding(root, "retained", "pool_jobs.py", "tensorflow", 256 * MIB);
    cr_assert_str_not_empty(text_at(root, "findings.0.operation"));
}

Test(pools, tensorflow_retraces_for_each_shape) {
    assert_recompile(run("tensorflow", "tensorflow_cases.py shapes", NULL), "tensorflow_cases.py",
                     "call", 20, "shape");
}

Test(pools, keras_gives_the_steps_and_is_stable) {
    skip_unless_all();
    json_t *root = run("tensorflow", "tensorflow_cases.py keras", NULL);
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "steps"), 8 * 6);
}

Test(pools, jax_ties_what_an_executable_keeps_to_its_compile) {
    json_t *root = run("jax-cuda", "jax_cases.py constants", NULL);
    assert_recompile(root, "jax_cases.py", "constants", 20, "rebuilt");
    // The constants and a little code, as estimated from NVML's samples.
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), 1.125 * MIB, 0.25);
}

Test(pools, jax_and_pytorch_share_one_ledger) {
    json_t *root = run("jax-cuda", "beside_the_card.py with_jax", NULL);
    assert_verdict(root, "stable", 0);
    assert_contains(dump(at(root, "ledgers.0.items")), "\"torch\"");
    assert_contains(dump(at(root, "ledgers.0.items")), "\"jax\"");
}

Test(pools, mindspore_ties_its_own_blocks_to_compiles) {
    json_t *root = run("mindspore", "mindspore_cases.py rounds faulty none 16 0", NULL);
    assert_recompile(root, "mindspore_cases.py", "round", 16, "rebuilt");
    cr_assert_gt(number_at(root, "findings.0.compiles.bytes_per_compile"), 0);
}

Test(pools, megengine_no_longer_leaks_in_dropout_or_argmax) {
    assert_verdict(run("megengine", "megengine_cases.py dropout", NULL), "stable", 0);
    assert_verdict(run("megengine", "megengine_cases.py argmax", NULL), "stable", 0);
}

static void assert_arenas(const char *environment) {
    json_t *root = run(environment, "onnxruntime_cases.py sessions", NULL);
    assert_contains(text_at(root, "findings.0.summary"), "sessions are made again and again");
    assert_contains(text_at(root, "findings.0.evidence"), "30 sessions");
    root = run(environment, "onnxruntime_cases.py shapes", NULL);
    assert_site(root, "pool-growth", "onnxruntime_cases.py", "run");
    assert_contains(text_at(root, "findings.0.evidence"), "shape");
    assert_verdict(run(environment, "onnxruntime_cases.py fixed", NULL), "stable", 0);
}

Test(pools, onnxruntime_grows_by_session_and_by_shape) {
    assert_arenas("onnxruntime");
}

Test(pools, an_unknown_release_is_named_and_its_segments_are_judged) {
    output_of("cp \"$PROGRAMS/libbest_fit.so\" libtensorflow_framework.so.2");
    struct outcome outcome =
        record("", "LD_PRELOAD=\"$PWD/libtensorflow_framework.so.2\" \"$PROGRAMS/best_fit\" leaks");
    assert_one_warning(outcome, "this release of TensorFlow cannot be seen into");
    json_t *root = report();
    cr_assert_str_eq(text_at(root, "findings.0.kind"), "pool-growth");
    assert_contains(dump(at(root, "notices")), "this release of TensorFlow");
}
