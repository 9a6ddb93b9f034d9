#include "tests/support/job.h"

SCRATCH_SUITE(ranks);

#define ANALYZER "\"$BUILD/analyzer\" "

static void record_rank(int rank, const char *job) {
    record("", format("RANK=%d VRAMTRACE_OUTPUT=traces/%%r.db \"$PROGRAMS\"/%s", rank, job));
}

Test(ranks, names_the_leaking_rank_and_line_of_a_torchrun_job) {
    struct outcome outcome = shell(
        "mkdir traces; GLOO_SOCKET_IFNAME=lo \"$BUILD/simgpu\" --devices 4 -- " ANALYZER
        "run -o traces/%r.db -- \"$(\"$SOURCE/tools/env\" torch)\" -m torch.distributed.run "
        "--nproc-per-node 4 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 "
        "\"$SCENARIOS/ranks.py\" 2");
    cr_assert_eq(outcome.status, 0, SHOWN, outcome.err);
    assert_contains(outcome.err,
                    "Rank 2 differs from the other 3. On rank 2: Memory grows 256 KiB a step");
    json_t *root = parse(output_of(ANALYZER "report --json --html page.html traces"));
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "ranks.py", "output", 256 * KIB);
    cr_assert_str_eq(dump(at(root, "findings.0.ranks")), "[\n 2\n]");
    cr_assert_str_eq(text_at(root, "findings.0.holder"), "predictions[…] in main()");
    cr_assert_str_eq(text_at(root, "ranks.3.verdict"), "stable");
    drive_page("ranks page.html 'rank 2'");
}

Test(ranks, gives_a_common_finding_once_and_names_a_rank_that_is_missing) {
    output_of("mkdir traces");
    for (int rank = 0; rank < 5; rank += rank == 2 ? 2 : 1)
        record_rank(rank, "leaky");
    json_t *root = parse(output_of(ANALYZER "report --json traces"));
    assert_verdict(root, "growing", 1);
    assert_contains(text_at(root, "summary"), "All 4 ranks are alike.");
    assert_equal(number_at(root, "events.kernels"), 4 * 600);
    cr_assert_str_eq(text_at(root, "notices.0"), "There is no trace of rank 3.");

    record_rank(3, "workload fail");
    const char *text = output_of(ANALYZER "report traces/*");
    assert_contains(text, "Rank 3 differs from the other 4. On rank 3: Out of memory");
    assert_contains(text, "on        ranks 0-2 and 4\n");
    assert_contains(output_of(ANALYZER "report --each traces"), "== traces/4.db\nMemory grows");
}

Test(ranks, summaries_merge_as_their_traces_do) {
    const char *jobs[] = {"dropout dynamic", "dropout fixed", "workload fail", "workload streams"};
    output_of("mkdir traces nodes");
    for (int rank = 0; rank < 4; rank++)
        record_rank(rank, jobs[rank]);
    output_of("cp \"$SOURCE\"/tests/traces/*.db traces; " ANALYZER
              "summarize -o nodes/a traces/[01]* && " //
              ANALYZER "summarize -o nodes/%h traces/[!01]*");
    const char *from_traces = output_of(ANALYZER "report --json traces");
    cr_assert_str_eq(output_of(ANALYZER "report --json nodes"), from_traces);

    output_of("python3 -c \"import json; root = json.load(open('nodes/a'), parse_int=float); "
              "json.dump(root, open('sorted', 'w'), sort_keys=True, indent=2)\"");
    cr_assert_str_eq(output_of(ANALYZER "report --json sorted nodes/$(uname -n)"), from_traces);

    const char *each = output_of("for trace in traces/*; do echo \"== $trace\"; " ANALYZER
                                 "report $trace; done | grep .");
    cr_assert_str_eq(output_of(ANALYZER "report --each nodes | grep ."), each);

    struct outcome outcome = shell("truncate -s 900 nodes/a; " ANALYZER "report nodes");
    assert_equal(outcome.status, 2);
    assert_one_warning(outcome, "nodes/a is damaged");
    assert_contains(outcome.out, "Out of memory");
}

Test(ranks, a_summary_with_a_value_of_the_wrong_type_is_refused_by_its_key) {
    output_of("mkdir traces");
    record_rank(0, "dropout dynamic");
    output_of(ANALYZER "summarize -o good traces");
    const struct {
        const char *change;
        const char *complaint;
    } cases[] = {
        {"['steps'] = '40'", "wrong type under \"steps\""},
        {"['summary'] = 7", "wrong type under \"summary\""},
        {"['run']['finished'] = 'true'", "wrong type under \"finished\""},
        {"['memory'] = []", "wrong type under \"memory\""},
        {"['findings'] = {}", "wrong type under \"findings\""},
        {"['findings'][0]['sites'][0] = 3", "wrong type under \"sites\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        output_of(format(
            "python3 -c \"import json; root = json.load(open('good')); root['reports'][0]%s; "
            "json.dump(root, open('bad', 'w'))\"",
            cases[i].change));
        struct outcome outcome = shell(ANALYZER "report bad");
        assert_equal(outcome.status, 2);
        assert_one_warning(outcome, cases[i].complaint);
    }
}
