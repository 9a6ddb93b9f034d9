#include <unistd.h>

#include "tests/support/simulating.h"

SCRATCH_SUITE(simulate);
SCRATCH_SUITE(one_rank);

#define STEADY "\"$PROGRAMS/habits\" crosses_threads"

static void assert_refused(const char *arguments, const char *words) {
    struct outcome outcome = shell(format(SIMULATE "%s", arguments));
    assert_equal(outcome.status, 2);
    assert_contains(outcome.err, words);
    cr_assert_str_empty(outcome.out);
}

Test(simulate, gives_the_whole_need_whatever_the_card) {
    const char *job = "\"$PROGRAMS/leaky\"";
    json_t *roomy = answer_of("--card a100_80gb -o kept.db", job, 0);
    json_t *small = answer_of("--memory 520MiB", job, 1);
    assert_equal(number_at(small, "need.total"), number_at(roomy, "need.total"));
    cr_assert_gt(number_at(small, "need.total"), 520 * (int64_t)MIB);
    cr_assert(json_is_false(at(small, "need.fits")) && json_is_false(at(small, "need.at_least")));
    cr_assert_lt(number_at(small, "need.low"), number_at(small, "need.total"));
    cr_assert_gt(number_at(small, "need.high"), number_at(small, "need.total"));
    cr_assert_str_eq(text_at(roomy, "simulation.card"), "A100-80GB");
    cr_assert_str_eq(text_at(small, "simulation.cards_that_fit.0"), "RTX-3060");
    assert_equal(number_at(parse(output_of("\"$BUILD/analyzer\" report --json kept.db")),
                           "memory.peak_allocated"),
                 number_at(roomy, "need.peak_allocated"));
    assert_refused("-o kept.db -- true", "kept.db exists already");
}

Test(simulate, says_what_is_wrong_with_its_arguments) {
    assert_refused("--card A1000 -- true", "V100-16GB, ");
    assert_refused("--card T4 --memory 8GiB -- true", "only one of");
    assert_refused("--memory 24 -- true", "with its unit");
    assert_refused("--ranks 4 --rank 4 -- true", "below --ranks");
    assert_refused("--steps 0 -- true", "1 or more");
    assert_refused("--keep nowhere -- true", "no such folder");
    assert_refused("--card T4", "name a command");
    assert_refused("-o kept.db -- true", "without using the card");
    cr_assert_neq(access("kept.db", F_OK), 0);
    assert_refused("-- false", "failed, with status 1");
    assert_refused("-- no-such-program", "could not be run");
}

Test(simulate, cannot_tell_of_a_job_that_fails_unless_it_is_already_too_large) {
    const char *job = "sh -c '" STEADY "; exit 3'";
    json_t *root = answer_of("", job, 2);
    assert_contains(text_at(root, "summary"), "Cannot tell: the job failed, with status 3");
    cr_assert(json_is_null(at(root, "need.fits")) && json_is_null(at(root, "need.high")));
    assert_contains(text_at(answer_of("--memory 400MiB", job, 1), "summary"),
                    "Does not fit: needs at least");
}

Test(simulate, names_a_build_of_pytorch_for_the_cpu) {
    output_of("echo 'class version: cuda = None' >torch.py && echo '__version__ = \"2.9.0+cpu\"' "
              ">>torch.py");
    assert_refused("-- python3 -c 'import torch'", "2.9.0+cpu, is a build for the CPU");
}

Test(simulate, names_a_call_that_it_refused) {
    assert_refused("-- python3 -c 'import ctypes; "
                   "ctypes.CDLL(\"libcuda.so.1\").cuGetExportTable(0, 0)'",
                   "nvcc -cudart shared");
}

Test(simulate, stops_after_the_steps_that_were_asked_about) {
    json_t *root = answer_of("--steps 3", with_cold_torch("simulated.py endless"), 0);
    assert_contains(simulated_output, "update 3\n");
    assert_lacks(simulated_output, "update 4");
    cr_assert_gt(number_at(root, "ledgers.0.tensors.optimizer_state"), 40 * (int64_t)MIB);
}

Test(simulate, does_not_say_that_a_leaking_job_fits) {
    json_t *root =
        answer_of("--memory 1GiB --no-changes", with_cold_torch("simulated.py endless_leak"), 1);
    assert_contains(text_at(root, "summary"), "Memory grows 4.0 MiB with each round");
    // It was stopped at the top of the loop, whose later lines have run many times.
    assert_equal(json_array_size(at(root, "simulation.not_reached")), 0);
    assert_site(root, "retained", "simulated.py", "outputs");
}

Test(simulate, advises_first_what_then_fits) {
    json_t *before = answer_of("--memory 2560MiB", with_cold_torch("advice.py batch=64"), 1);
    cr_assert_str_eq(text_at(before, "changes.0.change"), "checkpointing");
    json_t *after =
        answer_of("--memory 2560MiB", with_cold_torch("advice.py batch=64 checkpointing"), 0);
    assert_near(number_at(before, "changes.0.peak_allocated"),
                number_at(after, "need.peak_allocated"), 0.002);
}

Test(simulate, gives_small_tensors_their_values_and_takes_the_worst_case_for_others) {
    json_t *root = answer_of("", with_cold_torch("simulated.py shapes_from_data"), 0);
    assert_contains(simulated_output,
                    "2097152 2097152\n[3, 3, 7] [1, 3, 7] 14\n[4, 4, 4, 4]\n[64]\n");
    assert_contains(dump(at(root, "simulation.assumptions")), "the worst case was taken");
    assert_contains(dump(at(root, "simulation.assumptions")), "linalg_svd is not counted");
}

Test(simulate, allocates_the_same_with_values_as_without) {
    const char *job = with_cold_torch("simulated.py residual");
    const char *with = output_of(format("\"$BUILD/simgpu\" --card H100 -- %s", job));
    assert_contains(with, "Cudnn");
    cr_assert_str_eq(with,
                     output_of(format("\"$BUILD/simgpu\" --card H100 --no-values -- %s", job)));
}

// The V100's 110.8 MiB is from a real one.
Test(simulate, gives_a_convolution_the_workspace_of_its_card) {
    const char *job = with_cold_torch("simulated.py convolves");
    cr_assert_str_eq(output_of(format("\"$BUILD/simgpu\" --card V100-16GB -- %s", job)),
                     "111 25 0\n");
    cr_assert_str_eq(output_of(format("\"$BUILD/simgpu\" --card A100-40GB -- %s", job)),
                     "25 25 0\n");
}

Test(simulate, runs_trl_with_adapters_and_holds_back_its_push) {
    skip_unless_all();
    json_t *root = answer_of(
        "--steps 4", with_framework("transformers", "simulated_libraries.py fine_tuning"), 0);
    assert_contains(dump(at(root, "simulation.assumptions")), "a push to the Hugging Face Hub");
    assert_lacks(dump(at(root, "simulation.not_reached")), "evaluation");
}

Test(simulate, runs_a_layer_in_pytorch_when_its_kernel_cannot_be_fetched) {
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HOME", "empty", 1);
    json_t *root =
        answer_of("", with_framework("transformers", "simulated_libraries.py hub_out_of_reach"), 0);
    assert_contains(dump(at(root, "simulation.assumptions")), "more memory: NewGELU.");
}

Test(simulate, runs_generation_experts_timm_and_diffusers) {
    answer_of("--steps 1000", with_framework("transformers", "simulated_libraries.py others"), 0);
    assert_contains(simulated_output, "12 tokens\n");
    assert_contains(simulated_output, "every expert has a gradient\n");
    assert_contains(simulated_output, "2 images\n");
}

#define WEIGHTS (256 * (int64_t)MIB)

Test(simulate, takes_the_blame_for_a_patch_that_does_not_fit_a_library_though_the_job_goes_on) {
    output_of("mkdir accelerate; touch accelerate/__init__.py accelerate/big_modeling.py");
    assert_refused("-- python3 -c 'try: import accelerate.big_modeling\nexcept Exception: pass'",
                   "vramtrace's own code failed inside the job (AttributeError");
}

static json_t *rank_of(const char *options, const char *command, const char *says) {
    json_t *root = answer_of(format("--steps 100 %s", options), command, 0);
    assert_contains(simulated_output, says);
    cr_assert_geq(number_at(root, "ledgers.0.libraries"), 688 * (int64_t)MIB);
    return root;
}

Test(one_rank, of_64_under_fsdp2_has_a_64th_of_the_weights) {
    json_t *root = rank_of("--ranks 64 --rank 9", with_cold_torch("distributed.py fsdp2"),
                           "rank 9 of 64, {'loss': 1}");
    assert_equal(number_at(root, "ledgers.0.tensors.optimizer_state"), 2 * WEIGHTS / 64);
}

Test(one_rank, under_torchrun_has_ddps_buckets) {
    skip_if_quick();
    json_t *root =
        rank_of("",
                "\"$(dirname \"$(\"$SOURCE/tools/env\" torch)\")/torchrun\" --nproc-per-node 4 "
                "\"$SCENARIOS/distributed.py\" ddp",
                "rank 0 of 4");
    assert_equal(number_at(root, "ledgers.0.tensors.gradients"), 2 * WEIGHTS);
}

Test(one_rank, under_accelerate_launch) {
    skip_unless_all();
    skip_if_quick();
    rank_of("",
            "\"$(dirname \"$(\"$SOURCE/tools/env\" transformers)\")/accelerate\" launch "
            "--num_processes 4 "
            "\"$SCENARIOS/distributed.py\" accelerated",
            "rank 0 of 4");
}

Test(one_rank, of_a_spawned_job) {
    rank_of("--rank 3", with_cold_torch("distributed.py spawn"), "rank 3 of 4");
}

Test(one_rank, under_tensor_parallelism) {
    skip_unless_all();
    json_t *root =
        rank_of("--ranks 8", with_cold_torch("distributed.py tensor_parallel"), "rank 0 of 8");
    assert_equal(number_at(root, "ledgers.0.tensors.optimizer_state"), 2 * WEIGHTS / 8);
}

Test(one_rank, is_the_chosen_stage_of_a_pipeline) {
    skip_unless_all();
    json_t *root =
        rank_of("--ranks 2 --rank 1", with_cold_torch("distributed.py pipeline"), "stage 1");
    assert_equal(number_at(root, "ledgers.0.tensors.parameters"), 2 * WEIGHTS / 8);
}
