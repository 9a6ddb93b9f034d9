#include <sqlite3.h>

#include "schema/trace_reader.h"
#include "tests/support/checks.h"
#include "tests/support/explained.h"
#include "tests/support/story.h"

SCRATCH_SUITE(trace_file);

// Three chunks of 20 steps, each step leaking 1 KiB.
static void write_trace(void) {
    story_begin(GIB);
    uint32_t stack = line(7);
    for (int i = 1; i <= 60; i++) {
        step();
        launch("fill", tensor(stack, KIB), 0);
        if (i % 20 == 0)
            cr_assert(trace_writer_commit(story_writer(), &(struct error){""}));
    }
    story_end();
}

static void alter(const char *sql) {
    sqlite3 *database;
    assert_equal(sqlite3_open("trace.db", &database), SQLITE_OK);
    assert_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void assert_refused(const char *cause) {
    struct error error;
    cr_assert_null(trace_open("trace.db", &error));
    assert_contains(error.message, cause);
}

Test(trace_file, keeps_its_tables) {
    write_trace();
    struct trace *trace = trace_open("trace.db", &(struct error){""});
    cr_assert_str_eq(trace_run_value(trace, RUN_PID), "42");
    assert_equal(trace->devices[0].total_bytes, GIB);
    assert_equal(trace->frames[trace->stacks[1].frame].line, 7);
    cr_assert_str_eq(trace->strings[2], "fill");
    trace_close(trace);
}

Test(trace_file, shows_a_reader_only_what_was_committed) {
    story_begin(GIB);
    tensor(line(1), KIB);
    cr_assert(trace_writer_commit(story_writer(), &(struct error){""}));
    tensor(line(2), KIB);
    struct report report;
    cr_assert(explain_input((struct input){.trace = "trace.db"}, &report, &(struct error){""}));
    assert_equal(report.events.allocations, 1);
    report_deinit(&report);
    assert_equal(story_report()->events.allocations, 2);
}

Test(trace_file, loses_nothing_to_a_reader_that_holds_the_lock) {
    story_begin(GIB);
    sqlite3 *reader;
    sqlite3_open("trace.db", &reader);
    assert_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM chunks", NULL, NULL, NULL), SQLITE_OK);
    tensor(line(1), KIB);
    cr_assert(trace_writer_commit(story_writer(), &(struct error){""}));
    tensor(line(2), KIB);
    cr_assert(trace_writer_commit(story_writer(), &(struct error){""}));
    struct report report;
    cr_assert(explain_input((struct input){.trace = "trace.db"}, &report, &(struct error){""}));
    assert_equal(report.events.allocations, 2);
    report_deinit(&report);
    tensor(line(3), KIB);
    assert_equal(story_report()->events.allocations, 3);
    sqlite3_close(reader);
}

Test(trace_file, refuses_a_newer_format) {
    write_trace();
    alter("PRAGMA user_version = 2");
    assert_refused("format 2, newer");
}

Test(trace_file, refuses_another_programs_database) {
    alter("CREATE TABLE other (x)");
    assert_refused("another program's SQLite database");
}

Test(trace_file, refuses_a_stack_that_is_its_own_parent) {
    write_trace();
    alter("UPDATE stacks SET parent = id");
    assert_refused("table `stacks`");
}

Test(trace_file, refuses_a_stack_that_is_too_deep) {
    story_begin(GIB);
    for (uint32_t stack = 0, depth = 0; depth <= TRACE_MAX_STACK_DEPTH; depth++)
        stack = line_in(stack, 1);
    story_end();
    assert_refused("row 1025 of its table `stacks`");
}

Test(trace_file, runs_no_view_in_place_of_a_table) {
    write_trace();
    alter("DROP TABLE notices; CREATE VIEW notices AS WITH RECURSIVE n(id) AS "
          "(SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, '' AS text FROM n");
    assert_refused("would run SQL of its own");
}

Test(trace_file, is_read_whole_when_only_unused_bytes_are_missing) {
    story_begin(GIB);
    uint32_t stack = line(7);
    for (uint64_t seed = 1, i = 0; i < 5000; i++)
        tensor(stack, next_random(&seed) % KIB + 1);
    story_end();
    size_t size;
    char *bytes = read_file("trace.db", &size);
    write_file("trace.db", bytes, size - 1);
    const struct report *report = story_report();
    assert_equal(report->events.allocations, 5000);
    assert_contains(report->notices[0], "its last 1 byte is missing, but all its events were read");
}

Test(trace_file, gives_what_is_left_and_names_truncation_at_any_length) {
    story_begin(GIB);
    for (uint64_t seed = 1, i = 1; i <= 20000; i++) {
        tensor(line(i / 100 + 1), next_random(&seed) % KIB + 1);
        if (i % 2000 == 0)
            cr_assert(trace_writer_commit(story_writer(), &(struct error){""}));
    }
    story_end();
    size_t size;
    char *bytes = read_file("trace.db", &size);
    int64_t most = 0;
    for (size_t kept = 1; kept < size; kept += size / 37) {
        write_file("trace.db", bytes, kept);
        struct report report;
        struct error error;
        bool is_read = explain_input((struct input){.trace = "trace.db"}, &report, &error);
        assert_contains(is_read ? report.notices[0] : error.message, "is truncated");
        most = is_read ? MAX(most, report.events.allocations) : most;
        report_deinit(&report);
    }
    cr_assert_geq(most, 16000);
}

Test(trace_file, loses_only_a_damaged_chunk) {
    write_trace();
    alter("UPDATE chunks SET data = substr(data, 1, 30) WHERE id = 2");
    const struct report *report = story_report();
    assert_equal(report->events.allocations, 40);
    assert_equal(report->events.dropped, 60);
    assert_contains(report->notices[0], "1 damaged chunk");
    cr_assert_str_eq(report->findings[0].confidence, "medium");
}

Test(trace_file, leaves_out_an_event_that_names_no_row) {
    story_begin(GIB);
    tensor(1000, KIB);
    assert_contains(story_report()->notices[0], "1 damaged events");
}

Test(trace_file, is_read_or_refused_whichever_byte_is_damaged) {
    write_trace();
    size_t size;
    char *bytes = read_file("trace.db", &size);
    for (uint64_t seed = 3, round = 0; round < 400; round++) {
        size_t at = next_random(&seed) % size;
        while (!bytes[at])
            at = (at + 1) % size;
        char before = bytes[at];
        bytes[at] = (char)next_random(&seed);
        write_file("trace.db", bytes, size);
        bytes[at] = before;
        struct report report;
        struct error error = {""};
        cr_assert(explain_input((struct input){.trace = "trace.db"}, &report, &error)
                      ? report.headline != NULL
                      : strstr(error.message, "trace.db") != NULL);
        report_deinit(&report);
    }
}
