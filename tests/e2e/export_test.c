#include "tests/support/job.h"

SCRATCH_SUITE(export);

#define ANALYZER "\"$BUILD/analyzer\" "

Test(export, other_tools_find_the_reports_figures_in_each_format) {
    json_t *root = report_of(
        "", format("VRAMTRACE_KERNEL_TIMES=1 %s", with_torch("recorded_twice.py history")));
    output_of("for ending in json pickle folded csv sqlite; do " ANALYZER
              "export trace.db -o out.$ending || exit; done");
    json_t *found = parse(output_of(with_torch("../support/check_exports.py")));
    assert_equal(number_at(found, "final"), number_at(root, "memory.final_allocated"));
    assert_equal(number_at(found, "peak"), number_at(root, "memory.peak_allocated"));
    assert_equal(number_at(found, "folded"), number_at(root, "memory.peak_allocated"));
    assert_equal(number_at(found, "launches"), number_at(root, "events.kernels"));
    assert_equal(number_at(found, "kernels"), number_at(root, "events.kernel_times"));
    assert_equal(number_at(found, "timed"), number_at(root, "events.kernel_times"));

    json_t *again = parse(output_of(ANALYZER "report --json out.pickle"));
    assert_site(again, "retained", "recorded_twice.py", "kept");
    assert_equal(number_at(again, "memory.peak_allocated"),
                 number_at(root, "memory.peak_allocated"));
    assert_equal(number_at(again, "memory.peak_reserved"), number_at(root, "memory.peak_reserved"));
}

Test(export, gives_launches_where_kernels_were_not_timed) {
    record("", "\"$PROGRAMS/leaky\"");
    cr_assert_str_eq(
        output_of(ANALYZER
                  "sql trace.db 'SELECT count(*) n, max(duration_ns) FROM kernels' | tail -1"),
        "600\t\n");
    cr_assert_str_eq(
        output_of(ANALYZER "export -f perfetto trace.db | grep -c 'blur_rows.*kernel'"), "300\n");
}

Test(export, sql_answers_from_the_events_and_names_its_errors) {
    output_of("python3 \"$SOURCE/tests/support/made_up.py\" snapshot f");
    cr_assert_str_eq(
        output_of(ANALYZER
                  "sql f 'SELECT line, sum(bytes) >> 20 AS mib FROM allocations GROUP BY 1'"),
        "line\tmib\n7\t40\n8\t160\n");
    assert_equal(
        number_at(parse(output_of(ANALYZER "sql --json f 'SELECT count(*) AS n FROM allocations'")),
                  "0.n"),
        80);
    struct outcome outcome = shell(ANALYZER "sql f 'SELECT * FROM weights'");
    assert_equal(outcome.status, 2);
    assert_contains(outcome.err, "no such table: weights");
}

Test(export, a_name_stays_text) {
    static const char PROFILE[] =
        "{\"traceEvents\": [{\"ph\": \"X\", \"cat\": \"kernel\", \"ts\": 1, "
        "\"name\": \"=1+1,\\\"');\\u001b[2J\"}]}";
    write_file("f", PROFILE, strlen(PROFILE));
    assert_contains(output_of(ANALYZER "export f --format csv"), ",\"'=1+1,\"\"');\\x1b[2J\",");
    assert_contains(output_of(ANALYZER "sql f 'SELECT name FROM kernels'"), "=1+1,\"');\\x1b[2J\n");
}

Test(export, leaves_no_file_when_it_fails) {
    write_file("f", "hello", 5);
    assert_equal(shell(ANALYZER "export f -o out.csv").status, 2);
    cr_assert_str_eq(output_of("ls | grep -c out.csv || true"), "0\n");
}
