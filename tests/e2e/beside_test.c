// What shares a card with a pool, or lies beside it: a server's cache, NCCL, and the host's memory.
#include "tests/support/job.h"

SCRATCH_SUITE(server);
SCRATCH_SUITE(nccl);
SCRATCH_SUITE(host);

#define SMALL_CARD "--capacity 4GiB"

static int64_t item(json_t *ledger, const char *name) {
    size_t i;
    json_t *row;
    json_array_foreach(at(ledger, "items"), i, row) {
        if (strcmp(text_at(row, "name"), name) == 0)
            return number_at(row, "bytes");
    }
    return 0;
}

// vLLM's engine in the job's own process, with a small model.
static json_t *with_vllm(const char *job) {
    skip_unless_all();
    shell(format("\"$BUILD/simgpu\" --card L4 -- \"$BUILD/analyzer\" run -- %s",
                 with_framework("vllm-0.19", format("vllm_jobs.py %s", job))));
    return report();
}

Test(server, has_named_pools_and_its_leak_named) {
    json_t *root = with_vllm("leaks");
    assert_verdict(root, "growing", 1);
    assert_site(root, "retained", "vllm_jobs.py", "answer");
    cr_assert_gt(item(at(root, "ledgers.0"), "weights"), 100 * (int64_t)MIB);
    cr_assert_gt(item(at(root, "ledgers.0"), "kv_cache"), 15 * (int64_t)GIB);
    output_of("\"$BUILD/analyzer\" report --html page.html trace.db");
    drive_page("pools page.html");
}

Test(server, that_sleeps_has_given_back_its_weights_and_its_cache) {
    json_t *root = with_vllm("sleeps");
    cr_assert_gt(item(at(root, "ledgers.0"), "kv_cache"), 15 * (int64_t)GIB);
    cr_assert_gt(number_at(root, "ledgers.1.sleeping"), 15 * (int64_t)GIB);
    cr_assert_lt(number_at(root, "ledgers.1.used"), 2 * (int64_t)GIB);
    assert_contains(dump(at(root, "pools")), "cuda_graphs");
}

Test(server, is_told_to_make_room_for_a_trainer) {
    json_t *root = with_vllm("trains");
    assert_verdict(root, "oom", 1);
    cr_assert_str_eq(text_at(root, "changes.0.change"), "kv-cache");
    assert_contains(text_at(root, "findings.0.fix"), "gpu_memory_utilization");
}

static json_t *as_one_of_four_ranks(const char *job) {
    return report_of(
        "--ranks 4 --rank 0 --card A100-80GB",
        format("MASTER_ADDR=127.0.0.1 MASTER_PORT=0 RANK=0 WORLD_SIZE=4 %s", with_cold_torch(job)));
}

Test(nccl, communicators_made_in_a_loop_are_library_state) {
    assert_site(as_one_of_four_ranks("beside_the_card.py groups"), "library-state",
                "beside_the_card.py", "group");
}

Test(nccl, each_communicator_has_a_line) {
    json_t *root = as_one_of_four_ranks("beside_the_card.py groups_fixed");
    assert_verdict(root, "stable", 0);
    cr_assert_gt(item(at(root, "ledgers.1"), "NCCL communicator 1"), 0);
    cr_assert_gt(item(at(root, "ledgers.1"), "NCCL communicator 2"), 0);
    assert_equal(item(at(root, "ledgers.1"), "NCCL communicator 3"), 0);
}

Test(host, a_pinned_leak_has_its_line_and_holder) {
    json_t *root = report_of(
        "", format("VRAMTRACE_HOLDERS=1 %s", with_torch("beside_the_card.py pinned_leak")));
    assert_finding(root, "retained", "beside_the_card.py", "pinned", MIB);
    cr_assert_str_eq(text_at(root, "findings.0.location"), "host");
    assert_contains(text_at(root, "findings.0.holder"), "[");
}

Test(host, pinned_memory_that_is_reused_is_stable) {
    assert_verdict(report_of("", with_torch("beside_the_card.py pinned_fixed")), "stable", 0);
    assert_verdict(report_of("", with_torch("beside_the_card.py pinned_in_five_sizes")), "stable",
                   0);
    assert_verdict(report_of("", with_torch("beside_the_card.py loader_with_pinning")), "stable",
                   0);
}

Test(host, a_failure_to_pin_is_not_the_cards) {
    record("", with_torch("beside_the_card.py pins_too_much"));
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_site(root, "host-memory", "beside_the_card.py", "too_much");
    assert_contains(text_at(root, "summary"), "Out of host memory, not the card's");
    assert_contains(text_at(root, "findings.0.fix"), "pin less");

    assert_equal(shell("\"$BUILD/analyzer\" check trace.db").status, 1);
    output_of("\"$BUILD/analyzer\" report --html page.html trace.db; mkdir ranks; cp trace.db "
              "ranks/a.db; "
              "cp trace.db ranks/b.db; \"$BUILD/analyzer\" diff trace.db ranks/a.db");
    assert_contains(output_of("\"$BUILD/analyzer\" report ranks"), "host");
}
