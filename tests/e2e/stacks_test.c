// `simulate` on the stacks that people run: ZeRO, experts and old releases.
#include "tests/support/simulating.h"

SCRATCH_SUITE(stacks);

Test(stacks, refuse_a_library_call_that_is_not_simulated_by_its_name) {
    json_t *root = answer_of("", with_cold_torch("stacks.py complex_dot"), 2);
    cr_assert_str_eq(text_at(root, "simulation.unsupported.0"), "cublasCdotc_v2");
    assert_contains(text_at(root, "summary"), "cublasCdotc_v2, which is not simulated");
}

Test(stacks, give_each_token_only_to_the_experts_that_it_chose) {
    json_t *root = answer_of("", with_cold_torch("stacks.py routed_to_experts"), 0);
    assert_lacks(dump(at(root, "simulation.assumptions")), "worst case");
    cr_assert_gt(number_at(root, "simulation.host_bytes"), 100 * (int64_t)MIB);
}

Test(stacks, cannot_tell_where_the_verdict_hangs_on_a_mask) {
    json_t *root =
        answer_of("--card T4", with_cold_torch("stacks.py selects_by_unknown_scores"), 2);
    assert_contains(text_at(root, "summary"), "hangs on values that were not computed");
    cr_assert_lt(number_at(root, "need.low"), (int64_t)GIB);
    cr_assert_gt(number_at(root, "need.total"), 32 * (int64_t)GIB);
}

Test(stacks, go_on_past_a_full_card_with_cudnn_benchmark) {
    json_t *root = answer_of("--no-changes", with_cold_torch("stacks.py tunes_on_a_full_card"), 1);
    cr_assert_str_eq(text_at(root, "simulation.ending"), "finished");
}

Test(stacks, capture_a_graph_across_two_streams) {
    json_t *root = answer_of("", with_cold_torch("stacks.py captures_two_streams"), 0);
    assert_near(number_at(root, "need.peak_allocated"), 64 * MIB, 0.001);
}

Test(stacks, count_the_host_memory_of_workers_that_use_no_card) {
    skip_unless_all();
    json_t *root = answer_of("", with_cold_torch("stacks.py has_a_large_worker"), 0);
    cr_assert_gt(number_at(root, "simulation.host_bytes"), 2 * (int64_t)GIB);
}

Test(stacks, say_when_our_own_code_failed) {
    output_of("echo 'import torch; torch.ones(1).cuda(); from _simgpu import values; "
              "values.is_small(None)' >job.py");
    json_t *root = answer_of("", format("%s job.py", program_of("torch", "python")), 2);
    assert_contains(text_at(root, "summary"), "The job is not at fault");
}

// 128 MiB of weights; an eighth of the master weights and of Adam's state is 96 MiB.
Test(stacks, run_one_rank_of_deepspeed) {
    skip_unless_all();
    const char *const CASES[][2] = {{"2", "8 ranks, 224 MiB"}, {"3 offloaded", "8 ranks, 16 MiB"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        answer_of("--card A100-40GB",
                  format("%s --num_gpus 8 --master_addr 127.0.0.1 \"$SCENARIOS/stacks.py\" zero %s",
                         program_of("deepspeed", "deepspeed"), CASES[i][0]),
                  0);
        assert_contains(simulated_output, CASES[i][1]);
    }
}

static void assert_release_works(const char *environment) {
    const char *python = program_of(environment, "python");
    json_t *root = answer_of("--card T4", format("%s \"$SCENARIOS/changes/loop.py\"", python), 0);
    cr_assert_eq(json_array_size(at(root, "simulation.unsupported")), 0);
    answer_of("--ranks 2",
              format("%s -c 'import torch, torch.distributed as d; "
                     "d.init_process_group(\"nccl\"); torch.ones(1).cuda(); "
                     "d.barrier(d.new_group(backend=\"gloo\"))'",
                     python),
              0);
    root = report_of_run("", format("%s \"$SCENARIOS/iou_meter.py\" leaky 60", python), NULL);
    assert_site(root, "retained", "iou_meter.py", "saved");
    assert_contains(text_at(root, "findings.0.holder"), "meter.sum");
    cr_assert_str_eq(text_at(root, "tensors.0.dtype"), "float32");
}

Test(stacks, work_on_pytorch_2_4) {
    assert_release_works("torch-2.4");
}

Test(stacks, work_on_pytorch_2_8_and_2_11) {
    skip_unless_all();
    assert_release_works("torch-2.8");
    assert_release_works("torch-2.11");
}
