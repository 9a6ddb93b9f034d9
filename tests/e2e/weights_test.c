// `simulate` on models that are not downloaded.
#include <unistd.h>

#include "tests/support/simulating.h"

SCRATCH_SUITE(weights);

#define BESIDE_HUB "python3 \"$SOURCE/tests/support/mock_hub.py\" " SIMULATE "--json --no-changes "
// Of Llama 70B.
#define LAYER_BYTES (2 * 855654400LL)

static const char *job(const char *arguments) {
    return with_framework("transformers", format("stacks.py %s", arguments));
}

static void assert_only_headers_were_fetched(json_t *root, const char *model) {
    assert_contains(dump(at(root, "simulation.assumptions")), format("not downloaded: %s.", model));
    cr_assert_lt(strtoll(read_file("sent.txt", NULL), NULL, 10), (int64_t)MIB);
    cr_assert_str_eq(output_of("find home -size +1M -o -name '*.safetensors'"), "");
    assert_contains(output_of("find home"), "config.json");
}

Test(weights, are_made_up_for_a_folder_that_has_only_a_config) {
    json_t *root = answer_of("--card L4 --no-changes", job("llama_from_config cuda"), 1);
    assert_near(number_at(root, "need.peak_allocated"), 24 * LAYER_BYTES + 4LL * 32000 * 8192,
                0.02);
    cr_assert_lt(number_at(root, "simulation.host_bytes"), 2 * (int64_t)GIB);
}

Test(weights, that_are_offloaded_lead_the_answer) {
    skip_unless_all();
    json_t *root = answer_of("--card L4", job("llama_from_config auto"), 0);
    assert_contains(text_at(root, "summary"), "Fits only by offloading");
}

Test(weights, of_a_gated_llama_70b_are_read_with_the_users_token) {
    json_t *root = answer_to(
        format("HF_TOKEN=secret " BESIDE_HUB "-- %s", job("from_the_hub gated/llama-70b")), 1);
    assert_near(number_at(root, "need.peak_allocated"), 80 * LAYER_BYTES + 4LL * 128256 * 8192,
                0.001);
    cr_assert_lt(number_at(root, "simulation.host_bytes"), 2 * (int64_t)GIB);
    assert_only_headers_were_fetched(root, "gated/llama-70b");
}

Test(weights, that_the_hub_does_not_give_have_their_cause_named) {
    skip_unless_all();
    const char *const CASES[][3] = {{"", "gated", "The model is gated"},
                                    {"", "closed", "The Hub answered 403"},
                                    {"env HF_ENDPOINT=http://127.0.0.1:1", "me", "out of reach"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct outcome outcome =
            shell(format(BESIDE_HUB "-- %s %s", CASES[i][0],
                         job(format("from_the_hub %s/llama-small", CASES[i][1]))));
        assert_equal(outcome.status, 2);
        assert_contains(strstr(outcome.err, "before it used the card") ?: "", CASES[i][2]);
    }
}

Test(weights, of_a_pipeline_are_made_up) {
    skip_unless_all();
    int64_t bytes = strtoll(output_of(job("pipeline saves")), NULL, 10);
    json_t *root = answer_to(format(BESIDE_HUB "-- %s", job("pipeline runs")), 0);
    cr_assert_geq(number_at(root, "need.peak_allocated"), bytes);
    assert_only_headers_were_fetched(root, "me/pipeline");
}

Test(weights, of_a_server_are_made_up) {
    skip_unless_all();
    json_t *root = answer_to(
        format(BESIDE_HUB "-- %s serve me/llama-small --skip-tokenizer-init --enforce-eager",
               program_of("vllm-0.19", "vllm")),
        0);
    assert_only_headers_were_fetched(root, "me/llama-small");
}

Test(weights, from_the_real_hub_leave_nothing_hollow_in_the_cache) {
    skip_unless_all();
    output_of("mkdir cache");
    setenv("HF_HUB_CACHE", format("%s/cache", getcwd(NULL, 0)), 1);
    json_t *root = answer_of("", job("gpt2_from_the_hub"), 0);
    assert_contains(dump(at(root, "simulation.assumptions")), "made up from their shapes");
    assert_near(number_at(root, "need.peak_allocated"), 4 * 124439808, 0.02);
    cr_assert_str_eq(output_of("find cache -size +16M -o -name '*.safetensors'"), "");
    assert_contains(output_of("find cache"), "config.json");
}
