#include "tests/support/job.h"

SCRATCH_SUITE(exact);
SCRATCH_SUITE(healthy);
SCRATCH_SUITE(faulty);

static void assert_figures_are_pytorchs(const char *allocator, const char *network) {
    const char *job = with_torch(format("networks.py %s", network));
    const char *own =
        record("", format("VRAMTRACE_KERNEL_TIMES=1 %s%s %s",
                          *allocator ? "PYTORCH_CUDA_ALLOC_CONF=" : "", allocator, job))
            .out;
    json_t *root = report();
    assert_figures(root, own);
    json_t *truth = parse(read_file("truth.json", NULL));
    assert_equal(number_at(root, "events.kernels"), number_at(truth, "launches"));
    assert_equal(number_at(root, "events.kernel_times"), number_at(truth, "launches"));
    assert_equal(number_at(root, "events.copies"), number_at(truth, "copies"));
    assert_equal(number_at(root, "events.memsets"), number_at(truth, "memsets"));
    assert_verdict(root, "stable", 0);
}

#define EXACT(network) \
    Test(exact, network##_with_the_default_pool) { \
        assert_figures_are_pytorchs("", #network); \
    } \
    Test(exact, network##_with_expandable_segments) { \
        assert_figures_are_pytorchs("expandable_segments:True", #network); \
    } \
    Test(exact, network##_with_cuda_malloc_async) { \
        assert_figures_are_pytorchs("backend:cudaMallocAsync", #network); \
    }

EXACT(mlp)
EXACT(conv)
EXACT(transformer)

Test(exact, final_is_the_moment_before_teardown_however_the_job_ends) {
    const char *endings[] = {"returns", "exits", "raises", "goes_on", "joins_a_thread"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const char *held = record("", with_cold_torch(format("endings.py %s", endings[i]))).out;
        assert_equal_at(endings[i], number_at(report(), "memory.final_allocated"),
                        strtoll(held, NULL, 10));
    }
}

#define HEALTHY(scenario) \
    Test(healthy, scenario##_is_stable) { \
        assert_verdict(report_of("", with_torch("healthy.py " #scenario)), "stable", 0); \
    }

HEALTHY(lazy_optimizer_state)
HEALTHY(bounded_cache)
HEALTHY(random_cache)
HEALTHY(gradient_accumulation)
HEALTHY(varying_shapes)
HEALTHY(periodic_evaluation)
HEALTHY(losses_cleared_each_epoch)
HEALTHY(garbage_collected_now_and_then)
HEALTHY(data_loaded_then_used)
HEALTHY(buffer_refilled_from_another_line)
HEALTHY(failure_that_is_caught)

static json_t *fault(const char *name, const char *kind, int64_t bytes_per_step, int64_t steps) {
    json_t *root = report_of("--devices 2", with_torch(format("faulty.py %s", name)));
    assert_verdict(root, "growing", 1);
    assert_finding(root, kind, "faulty.py", name, bytes_per_step);
    assert_equal(number_at(root, "steps"), steps);
    return root;
}

Test(faulty, finds_512_bytes_a_step_beside_a_gibibyte_from_the_same_line) {
    json_t *root = report_of("", with_torch("faulty.py tiny_beside_churn"));
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "faulty.py", "block", 512);
    assert_contains(text_at(root, "findings.0.sites.0.caller.source"), "block(512)");
}

Test(faulty, finds_a_leak_that_starts_half_way) {
    json_t *root = fault("starts_half_way", "retained", MIB, 300);
    assert_near(number_at(root, "findings.0.since_step"), 150, 0.03);
}

Test(faulty, finds_a_leak_of_once_an_epoch) {
    json_t *root = fault("once_an_epoch", "retained", 4 * MIB / 32, 256);
    assert_equal(number_at(root, "findings.0.bytes"), 32 * MIB);
}

Test(faulty, finds_steps_and_a_leak_with_no_optimizer) {
    fault("inference_with_gradients", "retained", 520 * KIB, 120);
}

Test(faulty, takes_steps_from_the_outer_loop_of_a_function) {
    fault("with_a_hand_written_update", "retained", 512, 100);
}

Test(faulty, finds_a_leak_that_follows_the_training) {
    json_t *root = report_of("", with_torch("faulty.py in_the_final_evaluation"));
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "training.py", "loss", 0);
}

Test(faulty, puts_the_backward_threads_blocks_down_to_the_call_of_backward) {
    cr_assert(json_is_true(
        at(fault("in_backward", "retained", 256 * KIB, 100), "findings.0.sites.0.borrowed")));
}

Test(faulty, finds_one_buffer_that_swells) {
    json_t *root = fault("growing_history", "retained", 4 * KIB, 100);
    assert_contains(text_at(root, "findings.0.summary"), "larger");
}

Test(faulty, finds_plans_outside_the_pool) {
    fault("fft_plans", "library-state", 256 * KIB, 100);
}

Test(faulty, takes_steps_from_nvtx_before_the_optimizer) {
    cr_assert_str_eq(text_at(fault("marked_by_nvtx", "retained", MIB, 40), "step_source"), "nvtx");
}

Test(faulty, names_the_device_though_nvml_orders_them_otherwise) {
    json_t *root = fault("on_the_second_device", "retained", MIB, 60);
    assert_equal(number_at(root, "findings.0.device"), 1);
    // Only device 0 has loaded cuBLAS and the training's modules.
    cr_assert_gt(number_at(root, "devices.0.outside"), number_at(root, "devices.1.outside"));
}

Test(faulty, leaves_torch_profiler_as_it_was) {
    const char *job = with_torch("faulty.py beside_the_profiler");
    const char *alone = output_of(format("\"$BUILD/simgpu\" -- %s", job));
    assert_lacks(alone, "profiler_kernels 0");
    cr_assert_str_eq(record("", job).out, alone);
    assert_finding(report(), "retained", "faulty.py", "beside_the_profiler", MIB);
}

Test(faulty, blames_the_script_of_a_sweep_that_leaks) {
    json_t *root = report_of("", with_torch("faulty.py last_script_of_a_sweep"));
    assert_verdict(root, "growing", 1);
    cr_assert_str_eq(text_at(root, "findings.0.site.file"), "sweep_d.py");
}

Test(faulty, keeps_its_subscription_through_the_profilers_teardown) {
    const char *job = format("TEARDOWN_CUPTI=1 %s", with_torch("faulty.py beside_the_profiler"));
    struct outcome outcome = record("", job);
    assert_equal(outcome.status, 0);
    assert_lacks(outcome.out, "profiler_kernels 0");
    assert_equal(number_at(report(), "events.kernels"),
                 number_at(parse(read_file("truth.json", NULL)), "launches"));
}

Test(faulty, is_not_disturbed_by_forked_workers) {
    fault("with_data_loader_workers", "retained", 8 * KIB, 60);
    cr_assert_str_eq(output_of("ls trace*"), "trace.db\n");
}

Test(faulty, blames_the_peak_when_nothing_leaks) {
    assert_equal(record("", with_torch("faulty.py one_step_too_large")).status, 1);
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_finding(root, "peak", "faulty.py", "too_large", 0);
    assert_contains(text_at(root, "oom.site.source"), "clone()");
}

Test(faulty, is_still_found_with_no_cupti) {
    const char *job = with_torch("iou_meter.py leaky 60");
    struct outcome outcome = record("", format("VRAMTRACE_CUPTI=/nowhere.so %s", job));
    assert_equal(outcome.status, 0);
    assert_one_warning(outcome, "CUPTI cannot be loaded");
    json_t *root = report();
    assert_finding(root, "retained", "iou_meter.py", "saved", 0);
    cr_assert(json_is_null(at(root, "events.kernels")));
    cr_assert_gt(number_at(root, "memory.peak_reserved"), number_at(root, "memory.peak_allocated"));
}

Test(faulty, the_layers_of_a_sequential_are_not_steps) {
    json_t *root = report_of("", with_torch("squeezed.py only_calls_a_sequential"));
    assert_equal(number_at(root, "steps"), 200);
    assert_contains(text_at(root, "findings.0.evidence"), "1.0 MiB a step");
}
