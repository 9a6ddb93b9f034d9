#include "tests/support/job.h"

SCRATCH_SUITE(holder);
SCRATCH_SUITE(look);

static void assert_held(const char *scenario, const char *path, const char *fix) {
    json_t *root = report_of_run("", with_torch(format("holders.py %s", scenario)), NULL);
    assert_verdict(root, "growing", 1);
    cr_assert_str_eq(text_at(root, "findings.0.kind"), "retained");
    cr_assert_str_eq(text_at(root, "findings.0.holders.0.path"), path);
    if (!strstr(path, "garbage"))
        assert_lacks(dump(at(root, "findings.0.holders")), "garbage");
    assert_contains(text_at(root, "findings.0.fix"), fix);
}

#define HELD(scenario, path, fix) \
    Test(holder, of_##scenario) { \
        assert_held(#scenario, path, fix); \
    }

HELD(metrics_without_detach, "history['validation'][…] → autograd graph", "Detach")
HELD(hidden_state, "hidden → autograd graph", "hidden carries")
HELD(self_reference, "uncollected garbage → Sample.image", "Break the cycle")
HELD(cycle_in_a_compiled_step, "uncollected garbage → Context.output → autograd graph", "Break")
HELD(backward_hook_with_create_graph, "trainer.model[0].weight.grad → autograd graph", "Detach")
HELD(saved_tensor_stash, "offloader.stash[…]", "offloader.stash[…] keeps them")
HELD(loader_each_epoch, "accelerator._loaders[…].cached_batches[…]", "limit")
HELD(memory_reporter, "Reporter.seen[…]", "limit")
HELD(forward_hook, "trainer.model[1]._forward_hooks[…] → closure → features[…]", "remove()")
HELD(stored_exceptions, "errors[…] → traceback → check()'s logits", "str(error)")
HELD(cached_masks, "attention_mask → lru_cache", "maxsize")
HELD(linked_states, "state.previous.value", "limit")
HELD(running_statistics, "trainer.model[2].mean → autograd graph", "Detach")
HELD(hook_that_refers_to_its_layer, "uncollected garbage → Hooked.weight", "Break the cycle")
HELD(swelling_queue, "trainer.queue", "cap its length")

Test(holder, is_found_through_a_librarys_globals) {
    json_t *root = report_of_run("", with_torch("holders.py logged_tensors"), NULL);
    assert_contains(text_at(root, "findings.0.holder"),
                    "loggerDict['train'].handlers[…].buffer[…].args[…]");
}

Test(holder, is_the_graph_that_grows_where_saved_tensors_cannot_be_read) {
    json_t *root = report_of_run("", with_torch("holders.py running_loss_beside_a_thread"), NULL);
    assert_contains(text_at(root, "findings.0.holder"), "total → autograd graph of ");
}

Test(holder, is_found_for_a_leak_that_starts_late) {
    json_t *root = report_of_run("", with_torch("faulty.py in_the_final_evaluation"), NULL);
    assert_contains(text_at(root, "findings.0.holder"), "trainer.scores[…] → autograd graph");
}

Test(holder, is_found_in_cupy) {
    json_t *root = report_of_run("", with_framework("cupy", "cupy_cases.py leaks"), NULL);
    cr_assert_str_eq(text_at(root, "findings.0.holder"), "history[…]");
}

static const char *stand_in(const char *python, const char *scenario) {
    return format("'%s' \"$SCENARIOS/stand_in/leaks.py\" %s", python, scenario);
}

Test(look, finds_the_holder_in_each_python_and_leaves_the_job_as_it_was) {
    const char *cases[][2] = {
        {"attribute", "wary.items[…] in work()"},
        {"closure", "gather → closure → kept[…], from work()"},
        {"generator", "generator → receiver()'s received[…], from work()"},
        {"exception", "errors[…] → traceback → raiser()'s array, from work()"},
        {"garbage", "uncollected garbage → Wary.items[…]"},
    };
    char *pythons = format("%s", output_of("\"$SOURCE/tests/support/pythons\""));
    cr_assert_str_neq(pythons, "");
    for (char *python; (python = strsep(&pythons, "\n")) && *python;) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct outcome outcome;
            json_t *root = report_of_run("", stand_in(python, cases[i][0]), &outcome);
            const char *holder = text_at(root, "findings.0.holder");
            cr_assert_str_eq(holder, cases[i][1], "%s gives %s", python, holder);
            assert_contains(outcome.out, format("alive 200, touched [], collecting %s\n",
                                                strcmp(cases[i][0], "garbage") ? "True" : "False"));
        }
    }
}

Test(look, passes_on_what_a_signal_handler_raises) {
    struct outcome outcome;
    report_of_run("", stand_in("python3", "interrupted"), &outcome);
    cr_assert(starts_with(outcome.out, "alarm\n"), "%s", outcome.out);
}

Test(look, is_for_holders_only_where_that_is_asked) {
    cr_assert(
        json_is_null(at(report_of("", stand_in("python3", "attribute")), "findings.0.holder")));
    json_t *root =
        report_of("", format("VRAMTRACE_HOLDERS=1 %s", stand_in("python3", "attribute")));
    assert_contains(text_at(root, "findings.0.holder"), "wary.items");
}
