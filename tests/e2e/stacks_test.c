// `simulate` on the stacks that people run: servers, ZeRO, experts, large models and old releases.
#include "tests/support/job.h"

SCRATCH_SUITE(stacks);
SCRATCH_SUITE(vllm);

// Some of these environments run only in the sandbox, which would throw their bytecode away.
#define SIMULATE \
    "mkdir -p \"$PYTHONPYCACHEPREFIX\"; \"$BUILD/analyzer\" simulate --json --keep " \
    "\"$PYTHONPYCACHEPREFIX\" "
// Of vllm_jobs.py's model.
#define TOKEN_BYTES (8 * (int64_t)KIB)

static const char *job_output;

static json_t *answer_of(const char *options, const char *job, int status) {
    struct outcome outcome = shell(format(SIMULATE "%s -- %s", options, job));
    cr_assert_eq(outcome.status, status, SHOWN, format("%.300s%s", outcome.out, outcome.err));
    job_output = outcome.err;
    return parse(outcome.out);
}

static const char *program_of(const char *environment, const char *name) {
    skip_if_quick();
    return format("\"$(dirname \"$(\"$SOURCE/tools/env\" %s)\")/%s\"", environment, name);
}

Test(stacks, refuse_a_library_call_that_is_not_simulated_by_its_name) {
    json_t *root = answer_of("", with_cold_torch("stacks.py complex_dot"), 2);
    cr_assert_str_eq(text_at(root, "simulation.unsupported.0"), "cublasCdotc_v2");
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

Test(stacks, say_when_our_own_code_failed) {
    output_of("echo 'import torch; torch.ones(1).cuda(); from _simgpu import values; "
              "values.is_small(None)' >job.py");
    json_t *root = answer_of("", format("%s job.py", program_of("torch", "python")), 2);
    assert_contains(text_at(root, "summary"), "The job is not at fault");
}

// 24 layers of Llama 70B, and two tables of 32,000 words.
#define LLAMA_BYTES (2 * (24 * 855654400LL + 2 * 32000 * 8192LL))

Test(stacks, load_a_model_that_has_only_a_config) {
    json_t *root = answer_of("--card L4 --no-changes",
                             with_framework("transformers", "stacks.py llama_from_config cuda"), 1);
    assert_near(number_at(root, "need.peak_allocated"), LLAMA_BYTES, 0.02);
    cr_assert_lt(number_at(root, "simulation.host_bytes"), 2 * (int64_t)GIB);
}

Test(stacks, lead_with_the_weights_that_are_offloaded) {
    skip_unless_all();
    json_t *root = answer_of("--card L4",
                             with_framework("transformers", "stacks.py llama_from_config auto"), 0);
    assert_contains(text_at(root, "summary"), "Fits only by offloading");
}

Test(stacks, leave_no_made_up_weights_in_the_cache) {
    skip_unless_all();
    output_of("mkdir cache");
    setenv("HF_HUB_CACHE", format("%s/cache", getcwd(NULL, 0)), 1);
    json_t *root = answer_of("", with_framework("transformers", "stacks.py gpt2_from_the_hub"), 0);
    assert_contains(dump(at(root, "simulation.assumptions")), "made up from their shapes");
    assert_near(number_at(root, "need.peak_allocated"), 4 * 124439808, 0.02);
    cr_assert_str_eq(output_of("find cache -size +16M -o -name '*.safetensors'"), "");
    assert_contains(output_of("find cache"), "config.json");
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
        assert_contains(job_output, CASES[i][1]);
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

Test(vllm, serve_is_given_its_heaviest_work_and_stopped) {
    skip_unless_all();
    output_of("python3 \"$SCENARIOS/vllm_jobs.py\" config");
    json_t *root = answer_of("--card L4",
                             format("%s serve model --skip-tokenizer-init --enforce-eager "
                                    "--max-model-len 8192",
                                    program_of("vllm", "vllm")),
                             0);
    assert_equal(number_at(root, "serving.longest_context"), 8192);
    assert_near(number_at(root, "serving.kv_cache_tokens") * TOKEN_BYTES,
                (double)number_at(root, "serving.kv_cache_bytes"), 0.001);
    cr_assert_gt(number_at(root, "serving.kv_cache_bytes"), 18 * (int64_t)GIB);
    assert_contains(dump(at(root, "simulation.assumptions")), "one of 8,190 tokens");
    cr_assert_str_eq(text_at(root, "simulation.cards_that_fit.0"), "RTX-3060");
}

// One request takes 1 GiB.
Test(vllm, that_refuses_to_start_gets_a_change_that_was_run) {
    json_t *root = answer_of("--memory 1536MiB",
                             with_framework("vllm-0.19", "vllm_jobs.py generates "
                                                         "max_model_len=131072 "
                                                         "gpu_memory_utilization=0.5"),
                             1);
    assert_contains(text_at(root, "summary"), "vLLM does not start");
    cr_assert_lt(number_at(root, "serving.longest_context"), 131072);
    cr_assert(json_is_true(at(root, "changes.0.fits")), "%s", dump(at(root, "changes")));
    assert_contains(text_at(root, "changes.0.text"), "to LLM()");
}

Test(vllm, on_two_cards_has_half_of_each_token_on_each) {
    json_t *root =
        answer_of("--card H100",
                  with_framework("vllm-0.19", "vllm_jobs.py generates tensor_parallel_size=2"), 0);
    assert_equal(number_at(root, "serving.cards"), 2);
    assert_near(number_at(root, "serving.kv_cache_tokens") * TOKEN_BYTES,
                2 * (double)number_at(root, "serving.kv_cache_bytes"), 0.001);
}
