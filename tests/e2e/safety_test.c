// What the tracer must survive in a job, and the analyzer in a stranger's file.
#include "tests/support/job.h"

SCRATCH_SUITE(unharmed);
SCRATCH_SUITE(stranger);
SCRATCH_SUITE(private);

#define ANALYZER "\"$BUILD/analyzer\" "
#define HABITS "\"$PROGRAMS/habits\" "
#define WITH_FAULTS(faults) \
    "sh -c 'FAULTS=" faults " LD_PRELOAD=\"$LD_PRELOAD:$BUILD/libpoor_system.so\" exec \"$@\"' - "

// The job ends and prints as it does untraced, but for this warning, if there is one.
static void assert_same(const char *job, const char *warning) {
    struct outcome alone = shell(format("mkdir -p out; \"$BUILD/simgpu\" -- env %s", job));
    output_of("mkdir -p out");
    struct outcome traced = record("", job);
    assert_equal_at(job, traced.status, alone.status);
    cr_assert_str_eq(traced.out, alone.out);
    if (warning)
        assert_one_warning(traced, warning);
    else
        cr_assert_str_eq(traced.err, alone.err);
}

static void assert_whole(const char *job, int64_t blocks) {
    assert_same(job, NULL);
    json_t *root = report();
    assert_equal_at(job, number_at(root, "memory.final_allocated"), blocks * 4096);
    cr_assert(json_is_true(at(root, "run.finished")), "%s", job);
    assert_lacks(dump(at(root, "notices")), "not exact");
}

Test(unharmed, by_forks_signals_threads_pipes_unloading_or_its_own_sqlite) {
    assert_whole(HABITS "forks", 100);
    assert_whole(HABITS "handles_signals", 50);
    assert_whole(HABITS "ends_threads", 50);
    assert_whole(HABITS "closes_a_pipe", 50);
    assert_whole(HABITS "unloads_the_tracer", 100);
}

Test(unharmed, by_exceptions) {
    assert_whole("\"$PROGRAMS/workload\" throws", 100);
}

Test(unharmed, by_sixteen_threads_that_free_each_others_blocks) {
    assert_whole(HABITS "crosses_threads", 4);
    assert_equal(number_at(report(), "events.frees"), 16 * 500 - 4);
}

Test(unharmed, by_closing_every_descriptor) {
    if (shell("python3 -c 'import ctypes; exit(ctypes.CDLL(None).syscall(436, 900, 900, 0))'")
            .status == 0)
        assert_whole(HABITS "closes_descriptors", 100);
    assert_same(WITH_FAULTS("old-kernel") HABITS "closes_descriptors", NULL);
    cr_assert(json_is_false(at(report(), "run.finished")));
    cr_assert_str_eq(read_file("own", NULL), "");
}

Test(unharmed, by_exec) {
    assert_same(HABITS "execs", "exists");
    json_t *before = report();
    cr_assert(json_is_false(at(before, "run.finished")));
    assert_equal(number_at(before, "events.kernels"), 50);
    assert_contains(dump(at(before, "notices")), "called exec");
    output_of("mv trace.*.db trace.db");
    assert_equal(number_at(report(), "events.kernels"), 50);
}

Test(unharmed, and_recorded_to_its_end_as_a_forked_worker) {
    json_t *root = report_of_run("", "python3 \"$SCENARIOS/stand_in/processes.py\" worker", NULL);
    assert_equal(number_at(root, "events.allocations"), 300);
    cr_assert(json_is_true(at(root, "run.finished")));
}

Test(unharmed, by_children_and_an_exec_that_fail_to_start) {
    json_t *root = report_of_run("", "python3 \"$SCENARIOS/stand_in/processes.py\" failing", NULL);
    assert_equal(number_at(root, "events.allocations"), 300);
    assert_lacks(dump(at(root, "notices")), "exec");
}

Test(unharmed, by_a_reader_that_never_lets_go_or_another_writer) {
    skip_if_quick();
    struct outcome outcome;
    json_t *root = report_of_run("", "python3 \"$SCENARIOS/stand_in/processes.py\" read", &outcome);
    assert_equal(number_at(root, "events.allocations"), 300);
    cr_assert(json_is_true(at(root, "run.finished")));
    assert_contains(outcome.out, "database is locked");
}

Test(unharmed, by_a_full_disk_or_a_deleted_folder) {
    assert_same(WITH_FAULTS("full") HABITS "leak_and_commit", "disk is full. Recording stops here");
    assert_verdict(report(), "inconclusive", 0);
    assert_same("VRAMTRACE_OUTPUT=out/trace.db " HABITS "loses_its_folder",
                "it was moved or deleted");
}

Test(unharmed, by_a_disk_that_never_answers) {
    skip_if_quick();
    assert_same(WITH_FAULTS("stalls") HABITS "leak_and_commit", "the disk is not answering");
}

Test(unharmed, by_a_filesystem_with_no_locks) {
    assert_whole(WITH_FAULTS("no-locks") HABITS "leak", 50);
    assert_contains(output_of(WITH_FAULTS("no-locks") ANALYZER "report trace.db"),
                    "Memory grows 4.0 KiB a step");
}

Test(unharmed, and_its_last_failure_is_recorded_however_it_dies) {
    const char *jobs[] = {"ulimit -c 0; exec " HABITS "aborts", "exec " HABITS "probes_and_quits"};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        cr_assert_neq(record("", format("sh -c '%s'", jobs[i])).status, 0);
        cr_assert_str_eq(text_at(report(), "verdict"), "oom");
    }
}

Test(unharmed, and_its_trace_opens_after_sigkill_at_any_moment) {
    skip_if_quick();
    assert_contains(output_of("\"$SOURCE/tools/bench\" kills"), "200 consistent");
}

static void change_trace(const char *sql) {
    write_file("change.sql", sql, strlen(sql));
    output_of("python3 -c 'import sqlite3; "
              "sqlite3.connect(\"trace.db\").executescript(open(\"change.sql\").read())'");
}

Test(stranger, cannot_make_the_analyzer_run_sql) {
    const char *changes[] = {
        "DROP TABLE run; CREATE TABLE run (key, value AS (hex(zeroblob(1000000))))",
        "DROP TABLE notices; CREATE VIRTUAL TABLE notices USING fts4(id, text)",
        ("DROP TABLE strings; CREATE VIEW strings AS WITH RECURSIVE r(id) AS (SELECT 1 UNION ALL "
         "SELECT id + 1 FROM r) SELECT id, '' AS text FROM r")};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        record("", HABITS "leak");
        change_trace(changes[i]);
        assert_one_warning(shell(ANALYZER "report trace.db"), "would run SQL of its own");
    }
}

Test(stranger, cannot_make_the_analyzer_touch_other_files) {
    record("", HABITS "leak");
    write_file("precious", "x", 1);
    static const char JOURNAL[] =
        "\0\x04\0\x01precious\0\0\0\x08\0\0\x03\x6a\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
    write_file("trace.db-journal", JOURNAL, sizeof JOURNAL - 1);
    assert_one_warning(shell(ANALYZER "report trace.db"), "not a journal that the tracer wrote");
    output_of("test -e precious && rm trace.db-journal");
    change_trace("PRAGMA journal_mode = WAL");
    assert_verdict(report(), "growing", 1);
    cr_assert_str_eq(output_of("ls trace*"), "trace.db\n");
}

Test(stranger, loses_only_the_chunk_on_a_damaged_page) {
    record("",
           "VRAMTRACE_BUDGET=1MiB VRAMTRACE_KERNEL_TIMES=1 \"$PROGRAMS/workload\" launches 3000");
    int64_t kernels = number_at(report(), "events.kernels");
    // The page's first word is the number of the next in the chunk's chain.
    output_of(
        "python3 -c 'import sqlite3; page, = sqlite3.connect(\"trace.db\").execute(\"SELECT pageno "
        "FROM dbstat "
        "WHERE pagetype = ? AND name = ? AND payload = 4092\", [\"overflow\", "
        "\"chunks\"]).fetchone(); "
        "f = open(\"trace.db\", \"r+b\"); f.seek(page * 4096 - 4096); f.write(b\"\\x7f\" * 4096)'");
    json_t *root = report();
    assert_contains(dump(at(root, "notices")), "1 damaged chunk");
    cr_assert(number_at(root, "events.kernels") > kernels / 2 &&
              number_at(root, "events.kernels") < kernels);
}

Test(private, trace_is_for_its_owner_and_has_no_other_variables) {
    record("", "sh -c 'umask 0; SECRET_TOKEN=hunter2 exec " HABITS "leak'");
    cr_assert_str_eq(output_of("stat -c %a trace.db; grep -c hunter2 trace.db || true"),
                     "600\n0\n");
}

Test(private, redacted_trace_gives_the_same_finding_and_names_no_one) {
    output_of("mkdir alice; cp \"$SCENARIOS\"/iou_meter.py \"$SCENARIOS\"/calm_exit.py alice");
    json_t *whole = report_of_run(
        "", with_torch("../../../../../../../../../../..$PWD/alice/iou_meter.py leaky 41"), NULL);
    output_of(ANALYZER "export --redact trace.db -o shared.db && " ANALYZER
                       "export --redact trace.db -o shared.sqlite");
    const char *secrets =
        "-e alice -e 'torch.sigmoid(' -e \"$PWD\" -e \"$HOME/\" -e \"$BUILD\" -e GPU-";
    output_of(
        format("grep -aqF %s trace.db && ! grep -aF %s shared.db shared.sqlite", secrets, secrets));
    json_t *shared = parse(output_of(ANALYZER "report --json shared.db"));
    cr_assert(json_is_null(at(shared, "run.host")) && json_is_null(at(shared, "run.command")));
    cr_assert_str_eq(text_at(shared, "findings.0.site.file"), "iou_meter.py");
    const char *keys[] = {"summary",           "memory",
                          "ledgers",           "findings.0.site.line",
                          "findings.0.holder", "findings.0.kernels"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        cr_assert_str_eq(dump(at(shared, keys[i])), dump(at(whole, keys[i])));
}
