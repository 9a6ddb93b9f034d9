// `metrics` and `inspect`.
#include <unistd.h>

#include "tests/support/job.h"

SCRATCH_SUITE(metrics);
SCRATCH_SUITE(inspect);

#define NO_INSTALLER 3
#define ANALYZER "\"$BUILD/analyzer\" "
#define SIMULATED "\"$BUILD/simgpu\" -- "
#define PACED "env CUDA_INJECTION64_PATH=\"$TRACER\" \"$PROGRAMS/paced\" "
#define UNTIL(test) "until " test "; do sleep 0.1; done; "

static void need_prometheus(void) {
    skip_if_quick();
    struct outcome found = shell("\"$SOURCE/tools/env\" prometheus");
    if (found.status == NO_INSTALLER)
        cr_skip_test("%s", found.err);
    cr_assert_eq(found.status, 0, "%s", found.err);
    setenv("PATH", format("%.*s/bin:%s", (int)strcspn(found.out, "\n"), found.out, getenv("PATH")),
           1);
}

static double value_of(const char *text, const char *start) {
    const char *line = strstr(text, format("\nvramtrace_%s", start));
    cr_assert(line, "no %s in:\n%s", start, text);
    return strtod(strstr(line, "} ") + 2, NULL);
}

Test(metrics, are_the_reports_figures) {
    json_t *root = report_of("", "\"$PROGRAMS/leaky\"");
    const char *text = output_of(ANALYZER "metrics trace.db");
    assert_equal(value_of(text, "allocated_bytes"), number_at(root, "memory.final_allocated"));
    assert_equal(value_of(text, "growth_bytes_per_step"), MIB);
    assert_equal(value_of(text, "running"), 0);
    assert_equal(value_of(text, "leading_site_bytes"), number_at(root, "findings.0.bytes"));
    double sum = 0;
    for (const char *at = text; (at = strstr(at, "\nvramtrace_ledger_bytes")); at++)
        sum += value_of(at, "ledger_bytes");
    assert_equal(sum, value_of(text, "card_bytes"));
}

Test(metrics, pass_promtool_whatever_the_names_in_a_trace) {
    need_prometheus();
    output_of(
        "mkdir d; \"$BUILD/odd_names\" \"$(printf 'd/a\"b\\\\\\\\c\\nd\\377.db')\"; "
        "cp \"$SOURCE\"/tests/traces/*.db d; " ANALYZER "metrics d d >all; "
        "promtool check metrics <all; promtool check rules \"$SOURCE/monitoring/alerts.yml\"");
    cr_assert_str_eq(output_of("grep -v '^#' all | sed 's/ [^ ]*$//' | sort | uniq -d"), "");
    cr_assert_str_eq(output_of("promtool check metrics <all 2>&1"), "");
}

Test(metrics, a_file_follows_a_job_that_starts_later_and_ends_with_it) {
    const char *text = output_of(
        "mkdir d; " ANALYZER "metrics -o job.prom --interval 0.1s d & exporter=$!; " UNTIL(
            "[ -s job.prom ]") "VRAMTRACE_OUTPUT=d/a.db " SIMULATED
            PACED "1 4 & " UNTIL(
                "grep -qs 'verdict=\"growing\"} 1' job.prom") "cat job.prom; touch stop; wait "
                                                              "$exporter");
    assert_equal(value_of(text, "running"), 1);
    cr_assert_gt(value_of(text, "time_until_full_seconds"), 100);
    assert_equal(value_of(read_file("job.prom", NULL), "running"), 0);
}

Test(metrics, say_what_is_wrong_and_replace_no_other_file) {
    const char *const CASES[][2] = {{"-o trace.db trace.db", "one of the inputs"},
                                    {"-o notes trace.db", "exists already"},
                                    {"missing.db", "missing.db"},
                                    {"-o a.prom missing.db", "missing.db"},
                                    {"notes", "not a vramtrace trace"},
                                    {"--listen nonsense trace.db", "needs a port"},
                                    {"--listen 1 -o a.prom trace.db", "not both"}};
    output_of("cp \"$SOURCE/tests/traces/format-1-holders.db\" trace.db; echo mine >notes");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct outcome outcome = shell(format(ANALYZER "metrics %s", CASES[i][0]));
        assert_equal(outcome.status, 2);
        assert_contains(outcome.err, CASES[i][1]);
    }
    cr_assert_str_eq(read_file("notes", NULL), "mine\n");
}

Test(metrics, the_alert_fires_before_a_leaking_job_dies_and_never_for_a_healthy_one) {
    need_prometheus();
    assert_contains(output_of("python3 \"$SOURCE/tests/support/alerts.py\" \"$SOURCE\" \"$BUILD\""),
                    format("paced.c:%d", marked_line("paced.c", "leak")));
}

Test(inspect, names_the_holders_of_a_job_that_scans_for_none_and_sends_it_no_signal) {
    const char *signals = output_of(format(
        SIMULATED "env CUDA_INJECTION64_PATH=\"$TRACER\" %s & " UNTIL("[ -e ready -a -s trace.db ]")
            ANALYZER "inspect --json $! >now.json; " ANALYZER
                     "inspect $! >now.txt; touch stop; wait $!",
        with_cold_torch("waits_to_be_inspected.py")));
    cr_assert_str_eq(signals, "[]\n");
    json_t *root = parse(read_file("now.json", NULL));
    cr_assert_str_eq(text_at(root, "holders.0.path"), "table");
    assert_equal(number_at(root, "holders.0.bytes"), 32 * MIB);
    assert_contains(read_file("now.txt", NULL), "sessions[");
    assert_lacks(read_file("now.txt", NULL), "not closed");
}

Test(inspect, asks_each_process_below_a_launcher) {
    const char *have_steps = ANALYZER "report a.db | grep -q 'grows 1.0 MiB' && " ANALYZER
                                      "report b.db | grep -q stable";
    const char *text = output_of(
        format(SIMULATED "sh -c 'VRAMTRACE_OUTPUT=a.db " PACED "1 4 & VRAMTRACE_OUTPUT=b.db " PACED
                         "0 4; wait' & " UNTIL("%s") ANALYZER "inspect $!; touch stop; wait",
               have_steps));
    assert_contains(text, "Memory grows 1.0 MiB a step");
    assert_contains(strstr(text, "\n== process") ?: "", "no Python framework");
}

Test(inspect, refuses_what_is_not_a_recorded_job) {
    assert_contains(shell("sleep 9 & " ANALYZER "inspect $!; kill $!").err,
                    "is not being recorded");
    assert_contains(shell(ANALYZER "inspect 2000000000").err, "there is no process");
    assert_contains(shell(ANALYZER "inspect trace.db").err, "by its number");
}

Test(inspect, is_only_for_the_jobs_owner) {
    if (geteuid() != 0)
        cr_skip_test("it takes root to be another user");
    struct outcome outcome = shell(SIMULATED PACED "0 4 & " UNTIL(
        "[ -s trace.db ]") "exec 3<\"$BUILD/analyzer\"; "
                           "setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 "
                           "inspect $!; touch stop; wait");
    assert_contains(outcome.err, "Only its owner");
}
