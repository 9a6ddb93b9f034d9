// No output ever replaces an input, or any trace.
#include "tests/support/job.h"

SCRATCH_SUITE(outputs);

#define ANALYZER "\"$BUILD/analyzer\" "

static void assert_spared(const char *command, const char *file, const char *words) {
    const char *before = output_of(format("cksum %s", file));
    struct outcome outcome = shell(format(ANALYZER "%s", command));
    assert_equal_at(command, outcome.status, 2);
    assert_one_warning(outcome, words);
    cr_assert_str_eq(output_of(format("cksum %s", file)), before, "%s", command);
}

Test(outputs, spare_a_trace_under_any_name_or_link) {
    record("", "\"$PROGRAMS/leaky\"");
    const char *forms[][2] = {{"report --html", "html"}, {"report --markdown", "md"},
                              {"timeline --svg", "svg"}, {"timeline --html", "html"},
                              {"export -o", "json"},     {"summarize -o", "json"},
                              {"import -o", "db"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *ending = forms[i][1];
        output_of(format("ln -sf trace.db soft.%s; ln -f trace.db hard.%s; cp trace.db copy.%s",
                         ending, ending, ending));
        assert_spared(format("%s soft.%s trace.db", forms[i][0], ending), "trace.db", "inputs");
        assert_spared(format("%s hard.%s trace.db", forms[i][0], ending), "trace.db", "inputs");
        assert_spared(format("%s copy.%s trace.db", forms[i][0], ending), format("copy.%s", ending),
                      "is a trace");
    }
}

Test(outputs, spare_a_log_a_summary_and_standard_input) {
    record("", "\"$PROGRAMS/leaky\"");
    output_of(
        "echo 'CUDA out of memory. Tried to allocate 486.00 MiB (GPU 0; 10.73 GiB total "
        "capacity; 8.78 GiB already allocated; 23.62 MiB free; 1.07 GiB cached)' >log.md; " ANALYZER
        "summarize -o node.json trace.db");
    assert_spared("report --markdown log.md log.md", "log.md", "one of the inputs");
    assert_spared("report --markdown log.md - <log.md", "log.md", "one of the inputs");
    assert_spared("summarize -o node.json node.json", "node.json", "one of the inputs");
}

Test(outputs, still_replace_an_earlier_page) {
    record("", "\"$PROGRAMS/leaky\"");
    output_of("echo old >page.html; " ANALYZER "report --html page.html trace.db");
    assert_contains(read_file("page.html", NULL), "Memory grows");
}

Test(outputs, cannot_come_from_a_query) {
    record("", "\"$PROGRAMS/leaky\"");
    assert_spared("sql trace.db \"ATTACH 'trace.db' AS t; DELETE FROM t.chunks\"", "trace.db",
                  "cannot attach");
    assert_spared("sql trace.db \"VACUUM INTO 'new.db'\"", "trace.db", "cannot attach");
    assert_lacks(output_of("ls"), "new.db");
}

Test(outputs, go_to_a_device_only_if_they_are_streams) {
    output_of("ln -s /dev/null null");
    struct outcome outcome = shell(ANALYZER "run -o null -- touch started");
    assert_equal(outcome.status, 2);
    assert_one_warning(outcome, "must be a regular file");
    assert_one_warning(record("", "VRAMTRACE_OUTPUT=null \"$PROGRAMS/leaky\""),
                       "nothing is recorded");
    assert_lacks(output_of("ls"), "null.");
    assert_lacks(output_of("ls"), "started");
    record("", "\"$PROGRAMS/leaky\"");
    output_of(ANALYZER "export --format csv -o null trace.db");
    assert_one_warning(shell(ANALYZER "import -o null trace.db"), "not a regular file");
}
