#include "tests/support/job.h"

SCRATCH_SUITE(analyzer);

#define ANALYZER "\"$BUILD/analyzer\" "
#define RUN "\"$BUILD/simgpu\" -- " ANALYZER "run "

static void assert_refused(const char *arguments, const char *cause) {
    struct outcome outcome = shell(format(ANALYZER "%s", arguments));
    assert_equal(outcome.status, 2);
    cr_assert_str_eq(outcome.out, "");
    assert_one_warning(outcome, cause);
}

Test(analyzer, names_what_is_wrong_with_a_file) {
    record("", "\"$PROGRAMS/leaky\"");
    output_of(": >empty.db; : >empty.log; head -c 10000 trace.db >cut.db; echo hello >notes.txt; "
              "mkdir none; "
              "mkfifo pipe");
    assert_refused("report missing.db", "missing.db: No such file");
    assert_refused("report empty.db", "empty.db is empty");
    assert_refused("report cut.db", "cut.db is truncated");
    assert_refused("report --json notes.txt", "notes.txt is not a vramtrace trace");
    assert_refused("report notes.txt", "TORCH_LOGS=recompiles for PyTorch");
    assert_refused("report empty.log", "JAX_LOG_COMPILES=1 for JAX");
    assert_refused("report none", "has no traces");
    assert_refused("report pipe", "not a regular file");
}

Test(analyzer, names_what_is_wrong_with_the_command_line) {
    assert_refused("explain", "explain is not a command");
    assert_refused("report", "name a trace");
    assert_refused("report --jsno trace.db", "--jsno is not an option");
    assert_refused("run -o", "-o needs a value");
    assert_refused("run", "name a command");
    assert_refused("report --at soon trace.db", "--at needs a time");
    assert_refused("fit --sizes 1,2 a.db", "name two runs");
    assert_refused("fit --sizes 1 a.db b.db", "2 runs and 1 sizes");
    assert_refused("fit --sizes 1,1 a.db b.db", "has 1 twice");
    assert_refused("fit --sizes 1,x a.db b.db", "--sizes needs a number");
    assert_refused("fit --sizes 1,2 --predict -3 a.db b.db", "--predict needs");
    assert_refused("split trace.db --limit 8,5GB", "--limit needs a size");
    assert_refused("split trace.db", "a card's memory");
    assert_refused("diff a.db", "name two runs");
    assert_refused("check --warmup 1.5 a.db", "--warmup needs a whole number");
    assert_refused("check missing.db", "missing.db: No such file");
    assert_contains(output_of(ANALYZER "run --help"), "example:");
}

Test(analyzer, gives_the_json_keys_of_the_contract) {
    json_t *root = report_of("", "\"$PROGRAMS/leaky\"");
    json_error_t error;
    cr_assert_eq(json_unpack_ex(root, &error, JSON_VALIDATE_ONLY,
                                "{s:s, s:i, s:{s:i,s:i,s:i,s:i}, s:{s:i,s:i,s:i,s:i}, s:{s:i,s:i},"
                                " s:[{s:s, s:i, s:i, s:{s:s,s:i,s:s}, s:[s], s:n, s:s, s:s}]}",
                                "verdict", "steps", "events", "allocations", "frees", "kernels",
                                "dropped", "memory", "peak_allocated", "final_allocated",
                                "peak_reserved", "final_reserved", "compiles", "count", "graph_ids",
                                "findings", "kind", "bytes", "bytes_per_step", "site", "file",
                                "line", "function", "kernels", "holder", "summary", "fix"),
                 0, "%s", error.text);
    cr_assert(json_is_true(at(root, "run.simulated")));
}

Test(analyzer, reads_a_trace_of_format_1) {
    output_of("cp \"$SOURCE/tests/traces/format-1.db\" trace.db");
    json_t *root = report();
    assert_verdict(root, "growing", 1);
    assert_equal(number_at(root, "findings.0.bytes"), 300 * MIB);
    cr_assert_str_eq(text_at(root, "findings.0.site.function"), "blur");
    assert_equal(number_at(root, "events.kernels"), 600);
    assert_equal(json_array_size(at(root, "notices")), 0);
    cr_assert(json_is_null(at(root, "compiles.count")));
}

Test(analyzer, reads_the_compiles_in_a_trace_of_format_1) {
    output_of("cp \"$SOURCE/tests/traces/format-1-compiles.db\" trace.db");
    json_t *root = report();
    assert_verdict(root, "growing", 1);
    assert_equal(number_at(root, "compiles.graph_ids"), 60);
    cr_assert_str_eq(text_at(root, "findings.0.compiles.cause"), "never-destroyed");
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), MIB, 0.05);
}

Test(analyzer, reads_the_readings_and_scans_in_a_trace_of_format_1) {
    output_of("cp \"$SOURCE/tests/traces/format-1-holders.db\" trace.db");
    json_t *root = report();
    assert_contains(text_at(root, "findings.0.holder"), "meter.sum → autograd graph → ");
    assert_equal(number_at(root, "ledgers.0.context"), 128 * MIB);
    assert_equal(number_at(root, "ledgers.0.other_processes"), 300 * MIB);
    cr_assert_str_eq(text_at(root, "ledgers.0.layers.0.path"), "model");
}

Test(analyzer, says_why_a_trace_cannot_be_split) {
    record("", "\"$PROGRAMS/leaky\"");
    assert_refused("split --limit 8GiB trace.db", "names no nn.Module");
    record("", "\"$PROGRAMS/workload\" fail");
    assert_refused("split --limit 8GiB trace.db", "ran out of memory");
    assert_refused("fit --sizes 1,2 trace.db trace.db", "every run ran out of memory");
}

Test(analyzer, reports_on_a_folder_despite_one_bad_file) {
    record("", "\"$PROGRAMS/leaky\"");
    struct outcome outcome = shell("mkdir ranks; : >ranks/0.db; cp trace.db 'ranks/file:1'; " //
                                   ANALYZER "report ranks");
    assert_equal(outcome.status, 2);
    assert_contains(outcome.out, "== ranks/file:1\nMemory grows");
    assert_one_warning(outcome, "ranks/0.db is empty");
}

Test(analyzer, runs_a_job_and_passes_on_its_status) {
    struct outcome outcome = shell("mkdir 100%p; cd 100%p; " RUN
                                   "-o out-%r.db -- sh -c 'cd /; \"$PROGRAMS/leaky\"; exit 7'");
    assert_equal(outcome.status, 7);
    assert_contains(outcome.err, "Memory grows 1.0 MiB a step");
    cr_assert_str_eq(output_of("ls 100%p"), "out-0.db\n");
}

Test(analyzer, reports_on_the_new_trace_and_not_an_old_one) {
    record("", "\"$PROGRAMS/dropout\" fixed");
    assert_verdict(parse(shell(RUN "--json \"$PROGRAMS/leaky\"").err), "growing", 1);
}

Test(analyzer, forwards_a_signal_and_reports_on_the_killed_job) {
    struct outcome outcome = shell(RUN "-- \"$PROGRAMS/workload\" wait_for_signal >out &\n"
                                       "until grep -qs ready out; do sleep 0.1; done\n"
                                       "kill -TERM $!; wait $!");
    assert_equal(outcome.status, 128 + 15);
    assert_contains(outcome.err, "killed by SIGTERM. Memory grows 64.0 KiB a step");
}

Test(analyzer, says_when_a_job_cannot_run_or_leaves_no_trace) {
    struct outcome outcome = shell(RUN "-- ./missing");
    assert_equal(outcome.status, 127);
    assert_one_warning(outcome, "cannot run ./missing");
    outcome = shell(RUN "-- true --help");
    assert_equal(outcome.status, 0);
    assert_one_warning(outcome, "left no trace");
}
