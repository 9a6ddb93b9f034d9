// What has been released, and what the manual says, stay true.
#include "tests/support/job.h"

SCRATCH_SUITE(promises);

#define SCRIPT(name) "python3 \"$SOURCE/tests/support/" name "\" \"$SOURCE\" \"$BUILD\""
#define RELEASED "\"$SOURCE/tests/interface.txt\""

Test(promises, no_released_flag_key_variable_or_symbol_is_lost) {
    output_of(SCRIPT("interface.py") " >now");
    const char *lost = output_of("LC_ALL=C comm -23 " RELEASED " now");
    cr_assert(!*lost, "programs rely on these:\n%s", lost);
    const char *added = output_of("LC_ALL=C comm -13 " RELEASED " now");
    cr_assert(!*added, "if these are meant to stay, add them to tests/interface.txt:\n%s", added);
}

Test(promises, there_is_a_frozen_trace_of_this_format) {
    record("", "\"$PROGRAMS/leaky\"");
    output_of(
        "test -s \"$SOURCE/tests/traces/format-$(od -An -j63 -N1 -tu1 trace.db | xargs).db\"");
}

Test(promises, a_folded_trace_of_format_1_is_read) {
    output_of("cp \"$SOURCE/tests/traces/format-1-folded.db\" trace.db");
    json_t *root = report();
    assert_verdict(root, "growing", 1);
    assert_equal(number_at(root, "steps"), 2000);
    assert_equal(number_at(root, "events.kernels"), 16002);
    assert_equal(number_at(root, "findings.0.bytes_per_step"), 512);
    assert_contains(dump(at(root, "notices")), "was folded");
}

Test(promises, the_commands_in_the_manual_print_what_it_shows) {
    skip_if_quick();
    const char *count = output_of(SCRIPT("run_docs.py") " \"$(\"$SOURCE/tools/env\" torch)\"");
    cr_assert_geq(strtol(count, NULL, 10), 30);
}

#define TRANSFORMERS "\"$(\"$SOURCE/tools/env\" transformers)\""

Test(promises, the_tutorial_leads_from_the_error_to_a_job_that_fits) {
    skip_if_quick();
    if (shell(TRANSFORMERS " -c 'from huggingface_hub import hf_hub_download as get; "
                           "get(\"openai-community/gpt2\", \"model.safetensors\")'")
            .status)
        cr_skip_test("GPT-2 cannot be downloaded from the Hugging Face Hub");
    const char *count = output_of(SCRIPT("run_docs.py") " " TRANSFORMERS " tutorial");
    cr_assert_geq(strtol(count, NULL, 10), 4);
}

// answers.json has what the release that wrote each trace made of it, but for corrections.
Test(promises, each_frozen_trace_gives_the_figures_that_it_gave) {
    json_t *answers = parse(read_file(SOURCE_FOLDER "/tests/traces/answers.json", NULL));
    assert_equal(json_object_size(answers),
                 strtol(output_of("ls \"$SOURCE\"/tests/traces/*.db | wc -l"), NULL, 10));
    const char *name, *path;
    json_t *answer, *value;
    json_object_foreach(answers, name, answer) {
        output_of(format("cp \"$SOURCE/tests/traces/%s\" trace.db", name));
        json_t *root = report();
        json_object_foreach(answer, path, value) cr_assert(
            json_equal(at(root, path), value), "%s has %s %s", name, path, dump(at(root, path)));
    }
}

Test(promises, a_frozen_summary_opens) {
    json_t *root = parse(
        output_of("\"$BUILD/analyzer\" report --json \"$SOURCE/tests/traces/summary-1.json\""));
    cr_assert_str_eq(text_at(root, "findings.0.kind"), "unused");
    cr_assert(json_is_null(at(root, "job")) && json_is_null(at(root, "changes.0.acts_on")));
}

Test(promises, includes_point_one_way) {
    output_of(SCRIPT("include_order.py"));
    const char *const WRONG[][2] = {{"analyzer/base", "analyzer/engine/engine.h"},
                                    {"analyzer/diagnose", "analyzer/engine/state.h"},
                                    {"simulator", "tracer/core/queue.h"}};
    for (size_t i = 0; i < COUNT_OF(WRONG); i++) {
        output_of(format("rm -rf copy; mkdir -p copy/%s; echo '#include \"%s\"' >copy/%s/a.c",
                         WRONG[i][0], WRONG[i][1], WRONG[i][0]));
        struct outcome outcome = shell("python3 \"$SOURCE/tests/support/include_order.py\" copy");
        assert_equal(outcome.status, 1);
        assert_contains(outcome.err, WRONG[i][1]);
    }
}
