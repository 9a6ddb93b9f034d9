// `simulate` on real inference servers, with a small model.
#include "tests/support/simulating.h"

SCRATCH_SUITE(vllm);
SCRATCH_SUITE(sglang);

// Of vllm_jobs.py's model.
#define TOKEN_BYTES (8 * (int64_t)KIB)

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

Test(vllm, that_leaves_less_of_the_card_than_we_may_be_off_by_fits_only_just) {
    const char *job =
        with_framework("vllm-0.19", "vllm_jobs.py generates gpu_memory_utilization=0.985");
    const char *summary = text_at(answer_of("--card L4", job, 0), "summary");
    assert_contains(summary, "Fits, but only just: vLLM starts");
    assert_contains(summary, "At work it needs");
}

Test(vllm, on_two_cards_has_half_of_each_token_on_each) {
    json_t *root =
        answer_of("--card H100",
                  with_framework("vllm-0.19", "vllm_jobs.py generates tensor_parallel_size=2"), 0);
    assert_equal(number_at(root, "serving.cards"), 2);
    assert_near(number_at(root, "serving.kv_cache_tokens") * TOKEN_BYTES,
                2 * (double)number_at(root, "serving.kv_cache_bytes"), 0.001);
}

Test(vllm, quantizes_a_gptq_model_that_has_only_a_config) {
    skip_unless_all();
    json_t *root =
        answer_of("", with_framework("vllm-0.19", "vllm_jobs.py generates_in_4_bits"), 0);
    // In 16 bits they take 221 MiB, of which the layers have 64.
    double weights = 0;
    size_t i;
    json_t *pool;
    json_array_foreach(at(root, "pools"), i, pool) {
        if (strcmp(text_at(pool, "name"), "weights") == 0)
            weights = (double)number_at(pool, "peak_allocated");
    }
    assert_near(weights, (221 - 48) * MIB, 0.02);
}

static const char *cache_with(const char *changes, const char *settings) {
    const char *job = with_framework(
        "vllm-0.19", format("vllm_jobs.py generates enforce_eager=False %s", settings));
    output_of(format("rm -f notes; \"$BUILD/simgpu\" --card H100 --overcommit --notes "
                     "\"$PWD/notes\" --changes=%s -- %s",
                     changes, job));
    return output_of("grep '^serving' notes");
}

Test(vllm, has_the_same_cache_with_its_changes_as_with_their_words) {
    skip_unless_all();
    const char *tried = cache_with("server_utilization:95,server_batch:2048,server_eager,server_"
                                   "context,server_cache_type,server_quantization,server_cards:2",
                                   "");
    assert_contains(tried, "\"context\": 131072");
    assert_contains(tried, "\"cards\": 2");
    const char *words = output_of("sed -n 's/^applied .* pass \\(.*\\) to LLM()$/\\1/p' notes | "
                                  "sed \"s/.*/'&'/\" | tr '\\n' ' '");
    cr_assert_str_eq(cache_with("", words), tried);
}

Test(sglang, serve_is_given_its_heaviest_work_and_stopped) {
    skip_unless_all();
    output_of("python3 \"$SCENARIOS/vllm_jobs.py\" config");
    json_t *root = answer_of("--card L4",
                             format("%s serve --model-path model --skip-tokenizer-init "
                                    "--context-length 8192 --max-running-requests 64",
                                    program_of("sglang", "sglang")),
                             0);
    assert_contains(text_at(root, "summary"), "SGLang starts on an L4");
    assert_near(number_at(root, "serving.kv_cache_tokens") * TOKEN_BYTES,
                (double)number_at(root, "serving.kv_cache_bytes"), 0.001);
    assert_contains(dump(at(root, "simulation.assumptions")), "64 requests at once");
}

Test(sglang, that_has_no_room_for_a_cache_gets_a_change_that_was_run) {
    skip_unless_all();
    json_t *root = answer_of(
        "--card H100",
        with_framework("sglang", "vllm_jobs.py generates_in_sglang mem_fraction_static=0.002"), 1);
    assert_contains(text_at(root, "summary"), "SGLang does not start");
    cr_assert(json_is_true(at(root, "changes.0.fits")), "%s", dump(at(root, "changes")));
    assert_contains(text_at(root, "changes.0.text"), "mem_fraction_static=0.95 to Engine()");
}
