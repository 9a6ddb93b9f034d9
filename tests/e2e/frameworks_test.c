// JAX, Paddle and MegEngine on the CPU, and CuPy on the simulated device.
#include "tests/support/job.h"

SCRATCH_SUITE(jax);
SCRATCH_SUITE(paddle);
SCRATCH_SUITE(megengine);
SCRATCH_SUITE(cupy);

static json_t *run(const char *framework, const char *arguments) {
    return report_of_run(
        "", with_framework(framework, format("%s_cases.py %s", framework, arguments)), NULL);
}

Test(jax, names_each_cause) {
    assert_recompile(run("jax", "values"), "jax_cases.py", "values", 20, "value");
    assert_recompile(run("jax", "rebuilt"), "jax_cases.py", "rebuilt", 20, "rebuilt");
}

Test(jax, names_a_shape_storm_with_no_device_and_from_its_log) {
    struct outcome outcome;
    const char *job = with_framework("jax", "jax_cases.py shapes");
    json_t *root = report_of_run("", format("env JAX_LOG_COMPILES=1 %s", job), &outcome);
    assert_recompile(root, "jax_cases.py", "shapes", 20, "shape");
    cr_assert(json_is_null(at(root, "findings.0.bytes")));
    cr_assert_gt(number_at(root, "findings.0.compiles.host_bytes_per_compile"), 0);
    cr_assert_gt(number_at(root, "memory.final_host"), (int64_t)(50 * MIB));

    write_file("job.log", outcome.err, strlen(outcome.err));
    json_t *logged = parse(output_of("\"$BUILD/analyzer\" report --json job.log"));
    assert_equal(number_at(logged, "findings.0.compiles.count"), 20);
    cr_assert_str_eq(text_at(logged, "findings.0.compiles.reason"),
                     text_at(root, "findings.0.compiles.reason"));
}

Test(jax, accepts_a_few_shapes_in_warm_up) {
    json_t *root = run("jax", "buckets");
    assert_verdict(root, "inconclusive", 0);
    assert_equal(number_at(root, "compiles.count"), 6);
}

Test(paddle, names_a_shape_storm) {
    assert_recompile(run("paddle", "shapes source"), "paddle_cases.py", "call", 12, "shape");
}

Test(paddle, names_a_rebuilt_network_and_accepts_one_built_once) {
    assert_recompile(run("paddle", "rebuilt bytecode"), "paddle_cases.py", "call", 12, "rebuilt");
    assert_verdict(run("paddle", "fixed bytecode"), "stable", 0);
}

Test(megengine, names_a_trace_made_in_a_loop_and_accepts_one_made_once) {
    assert_recompile(run("megengine", "rebuilt"), "megengine_cases.py", "call", 20, "rebuilt");
    assert_equal(number_at(run("megengine", "fixed"), "compiles.count"), 1);
}

Test(cupy, equals_its_own_totals_and_names_the_leak) {
    struct outcome outcome;
    json_t *root = report_of_run("", with_framework("cupy", "cupy_cases.py leaks"), &outcome);
    assert_figures(root, outcome.out);
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "cupy_cases.py", "result", 256 * KIB);
    root = report_of_run("", with_framework("cupy", "cupy_cases.py fixed"), &outcome);
    assert_figures(root, outcome.out);
    assert_verdict(root, "stable", 0);
}

Test(cupy, explains_running_out_under_injection_alone) {
    struct outcome outcome =
        record("--capacity 4GiB", with_framework("cupy", "cupy_cases.py runs_out"));
    assert_contains(outcome.err, "OutOfMemoryError");
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_finding(root, "retained", "cupy_cases.py", "result", 256 * MIB);
}

Test(cupy, names_a_kernel_built_for_each_value) {
    json_t *root = run("cupy", "kernels");
    assert_verdict(root, "growing", 1);
    assert_recompile(root, "cupy_cases.py", "kernel", 30, "value");
    assert_contains(text_at(root, "findings.0.compiles.reason"), "*out = 29;");
}
