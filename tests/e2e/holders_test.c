#include "tests/support/job.h"

SCRATCH_SUITE(holder);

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
HELD(running_loss_beside_a_thread, "total → autograd graph", "total carries")
HELD(losses_on_the_host, "losses[…] → autograd graph", "Detach")
HELD(custom_function, "total → autograd graph", "total carries")
HELD(worker_thread, "sessions[…]", "limit")
HELD(end_of_a_long_dict, "cache[…]", "limit")
HELD(hidden_state, "hidden → autograd graph", "hidden carries")
HELD(self_reference, "uncollected garbage → Sample.image", "Break the cycle")
HELD(cycle_beside_a_huge_heap, "uncollected garbage → Sample.image", "Break the cycle")
HELD(cycle_in_a_compiled_step, "uncollected garbage → Context.output → autograd graph", "Break")
HELD(backward_hook_with_create_graph, "trainer.model[0].weight.grad → autograd graph",
     "torch.autograd.grad")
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

Test(holder, is_not_garbage_for_being_out_of_a_scans_reach) {
    json_t *root =
        report_of_run("", with_torch("holders.py live_tensors_that_garbage_refers_to"), NULL);
    assert_verdict(root, "growing", 1);
    assert_lacks(dump(at(root, "findings.0.holders")), "garbage");
    bool has_holder = json_array_size(at(root, "findings.0.holders"));
    cr_assert_neq(has_holder, !!strstr(dump(at(root, "notices")), "may have been missed"));
}

Test(holder, is_found_for_a_leak_that_starts_late) {
    json_t *root = report_of_run("", with_torch("faulty.py in_the_final_evaluation"), NULL);
    assert_contains(text_at(root, "findings.0.holder"), "trainer.scores[…] → autograd graph");
}

Test(holder, is_found_in_cupy) {
    json_t *root = report_of_run("", with_framework("cupy", "cupy_cases.py leaks"), NULL);
    cr_assert_str_eq(text_at(root, "tensors.0.dtype"), "float32");
    cr_assert_gt(number_at(root, "tensors.0.shape.0"), 0);
    cr_assert_str_eq(text_at(root, "findings.0.holder"), "history[…]");
}
