// Compiles at the CUDA level and in PyTorch, and pools of a program's own. All by injection alone.
#include "tests/support/job.h"

SCRATCH_SUITE(cuda_compiles);
SCRATCH_SUITE(torch_compiles);
SCRATCH_SUITE(own_pool);

static json_t *cuda(const char *scenario) {
    return report_of("", format("\"$PROGRAMS/compiles\" %s", scenario));
}

static json_t *torch(const char *scenario) {
    return report_of("",
                     format("TRITON_CACHE_DIR=\"$PWD\" TORCHINDUCTOR_CACHE_DIR=\"$PWD/cache\" %s",
                            with_torch(format("recompiles.py %s", scenario))));
}

Test(cuda_compiles, finds_graphs_that_are_never_destroyed) {
    json_t *root = cuda("graphs_kept");
    assert_verdict(root, "growing", 1);
    assert_recompile(root, "compiles.cu", "instantiate", 60, "never-destroyed");
    assert_equal(number_at(root, "compiles.graph_ids"), 60);
    assert_equal(number_at(root, "events.graph_launches"), 60);
    // From NVML, whose samples can come late on a busy machine.
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), MIB, 0.5);
}

Test(cuda_compiles, blames_destroyed_graphs_only_for_time) {
    json_t *root = cuda("graphs_destroyed");
    assert_verdict(root, "stable", 1);
    assert_recompile(root, "compiles.cu", "instantiate", 60, "same");
    assert_equal(number_at(root, "steps"), 60);
    root = cuda("graphs_destroyed_beside_a_leak");
    assert_finding(root, "retained", "compiles.cu", "leak", MIB);
    assert_equal(number_at(root, "findings.1.bytes"), 0);
}

Test(cuda_compiles, accepts_a_graph_for_each_size_and_a_graph_that_is_updated) {
    json_t *root = cuda("graphs_for_each_size");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "compiles.count"), 8);
    assert_equal(number_at(root, "steps"), 60);
    root = cuda("graph_updated");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "events.graph_updates"), 60);
}

Test(cuda_compiles, counts_a_graphs_launch_as_a_use_of_its_blocks) {
    json_t *root = cuda("graphs_use_old_blocks");
    assert_finding(root, "retained", "compiles.cu", "used_by_graph", MIB);
    assert_contains(text_at(root, "findings.0.kernel_evidence"),
                    "scale; used again in later steps");
}

Test(cuda_compiles, counts_a_graphs_own_memory_at_each_launch) {
    json_t *root = cuda("graph_owns_memory");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "events.allocations"), 1 + 2 * 60);
    assert_equal(number_at(root, "memory.peak_allocated"),
                 number_at(parse(read_file("truth.json", NULL)), "peak_requested"));
}

Test(cuda_compiles, ties_modules_to_the_jit_and_to_nvrtc) {
    const char *engines[] = {"jit", "nvrtc"};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        json_t *root = report_of(
            "", format("\"$PROGRAMS/%s\" %s_each_step", i ? "nvrtc" : "compiles", engines[i]));
        assert_verdict(root, "growing", 1);
        assert_recompile(root, "compiles.cu", engines[i], 60, "value");
        assert_equal(number_at(root, "compiles.count"), 60);
        assert_equal(number_at(root, "compiles.engines.jit.count"), 60);
    }
}

Test(cuda_compiles, finds_a_module_that_is_loaded_and_unloaded) {
    json_t *root = cuda("module_reloaded");
    assert_verdict(root, "stable", 1);
    assert_finding(root, "recompile", "compiles.cu", "reload", 0);
    assert_equal(number_at(root, "compiles.engines.jit.count"), 1);
}

Test(torch_compiles, names_a_shape_storm_from_the_trace_and_from_the_log) {
    struct outcome outcome =
        record("", format("TORCH_LOGS=recompiles %s", with_torch("recompiles.py shape_storm")));
    json_t *root = report();
    assert_verdict(root, "stable", 1);
    assert_recompile(root, "recompiles.py", "shapes", 40, "shape");
    assert_contains(text_at(root, "findings.0.compiles.reason"), "expected 40, actual 41");

    write_file("job.log", outcome.err, strlen(outcome.err));
    json_t *logged = parse(output_of("\"$BUILD/analyzer\" report --json - <job.log"));
    assert_equal(number_at(logged, "findings.0.compiles.count"), 40);
    cr_assert_str_eq(text_at(logged, "findings.0.compiles.reason"),
                     text_at(root, "findings.0.compiles.reason"));
    cr_assert_str_eq(text_at(logged, "findings.0.site.function"), "activation");
}

Test(torch_compiles, names_a_storm_that_ends_at_dynamos_limit) {
    json_t *root = torch("shape_storm_to_the_limit");
    assert_recompile(root, "recompiles.py", "shapes", 8, "shape");
    cr_assert(json_is_false(at(root, "findings.0.compiles.still_coming")));
}

Test(torch_compiles, names_a_changing_value) {
    assert_recompile(torch("value_storm"), "recompiles.py", "values", 40, "value");
}

Test(torch_compiles, accepts_a_few_shapes_in_warm_up) {
    json_t *root = torch("buckets");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "compiles.count"), 6);
}

Test(torch_compiles, blames_the_leak_beside_a_harmless_storm) {
    json_t *root = torch("storm_beside_a_leak");
    assert_finding(root, "retained", "recompiles.py", "leak", MIB);
    assert_equal(number_at(root, "findings.1.bytes"), 0);
}

Test(torch_compiles, blames_the_list_that_keeps_a_storms_outputs) {
    json_t *root = torch("storm_whose_outputs_are_kept");
    assert_finding(root, "retained", "recompiles.py", "outputs", MIB);
    assert_equal(number_at(root, "findings.1.bytes"), 0);
}

Test(torch_compiles, names_a_graph_captured_each_step) {
    json_t *root = torch("graph_each_step");
    assert_verdict(root, "growing", 1);
    assert_recompile(root, "recompiles.py", "capture", 40, "never-destroyed");
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), 2 * MIB, 0.1);
}

Test(torch_compiles, accepts_a_graph_captured_once) {
    json_t *root = torch("graph_once");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "steps"), 40);
}

Test(torch_compiles, names_the_shapes_behind_reduce_overheads_graphs) {
    json_t *root = torch("graph_for_each_shape");
    assert_finding(root, "recompile", "recompiles.py", "reduce_overhead", 0);
    assert_contains(text_at(root, "findings.0.compiles.reason"), "for each new shape");
    assert_equal(number_at(root, "compiles.engines.torch.count"), 1);
}

Test(torch_compiles, names_tritons_changing_constant) {
    json_t *root = torch("triton_constants");
    assert_recompile(root, "recompiles.py", "triton", 12, "value");
    assert_contains(text_at(root, "findings.0.compiles.reason"), "VALUE=10 became VALUE=11");
}

Test(torch_compiles, counts_an_autotuners_tries_as_one_compile) {
    json_t *root = torch("triton_autotuned");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "compiles.count"), 1);
    assert_equal(number_at(root, "compiles.engines.triton.count"), 8);
}

Test(torch_compiles, the_control_of_the_stairs_is_stable) {
    assert_verdict(torch("federated_rounds"), "stable", 0);
}

Test(own_pool, is_judged_by_its_stairs) {
    json_t *root = report_of("", "\"$PROGRAMS/best_fit\" leaks");
    assert_verdict(root, "growing", 1);
    assert_finding(root, "pool-growth", "best_fit.cu", "block", 4 * MIB);
    assert_verdict(report_of("", "\"$PROGRAMS/best_fit\" fixed"), "stable", 0);
}

Test(own_pool, is_seen_into_through_nvtx) {
    json_t *root = report_of("", "\"$PROGRAMS/best_fit\" leaks annotated");
    assert_finding(root, "retained", "best_fit.cu", "region", 4 * MIB);
    assert_equal(number_at(root, "findings.0.sites.0.caller.line"),
                 marked_line("best_fit.cu", "graph"));
    root = report_of("", "\"$PROGRAMS/best_fit\" fixed annotated");
    assert_equal(number_at(root, "memory.peak_allocated"), 8 * MIB);
    assert_equal(number_at(root, "memory.peak_reserved"), GIB);
}
