#include <stdio.h>

#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(logs);

#define DAY_START_UNIX_NS "1614556800000000000" // 2021-03-01, UTC

static FILE *log_file;

#define LINE(...) (fprintf(log_file, __VA_ARGS__), fputc('\n', log_file))

static void session_line(int pid, int ms, const char *message, int id) {
    LINE("[INFO] SESSION(%d,python):2021-03-01-08:00:%02d.%03d.000 [gpu_session.cc:1] Impl] %s %d",
         pid, ms / 1000, ms % 1000, message, id);
}

// A run every 4 ms, the first `compiles` of them after a compile.
static void write_mindspore(int compiles, int runs) {
    log_file = fopen("job.log", "w");
    for (int i = 0; i < runs; i++) {
        if (i < compiles)
            session_line(42, 4 * i, "CompileGraph graph_id:", i);
        session_line(42, 4 * i + 1, "RunGraph graph_id:", MIN(i, compiles - 1));
    }
    fclose(log_file);
}

static void write_torch(void) {
    log_file = fopen("job.log", "w");
    for (int i = 1; i <= 12; i++) {
        const char *prefix = format("V1231 23:59:%02d.500000 77 torch/_dynamo/guards.py:1] [0/%d] "
                                    "[__recompiles]",
                                    40 + i, i);
        LINE("%s Recompiling function 前向 in /数据/train.py:31", prefix);
        LINE("%s     triggered by the following guard failure(s):", prefix);
        for (int old = i; old-- > 0;)
            LINE("%s     - 0/%d: tensor 'x' size mismatch at index 0. expected %d, actual %d",
                 prefix, old, old, i);
        LINE("step %d", i);
    }
    fclose(log_file);
}

static void write_jax(int compiles, int steps) {
    log_file = fopen("job.log", "w");
    for (int i = 0; i < steps; i++) {
        if (i < compiles) {
            LINE("Finished tracing step for jit in 0.001 sec");
            LINE("Compiling jit(step) with global shapes and types (ShapedArray(float32[%d,8]), "
                 "ShapedArray(int32[], weak_type=True)). Argument mapping: ().",
                 i);
            LINE("Finished XLA compilation of jit(step) in 0.250000000 sec");
        }
        LINE("step %d, loss 0.5", i);
    }
    fclose(log_file);
}

static const char *gist(const char *path) {
    const struct report *report = story_report_with(path, NULL);
    const struct finding *finding = only_finding(report, "recompile");
    return format("%lld %lld|%s|%s:%u|%s", (long long)report->compiles.count,
                  (long long)report->compiles.graph_ids, finding->recompile.name,
                  finding->shares->place.file, finding->shares->place.line,
                  finding->recompile.reason);
}

static void assert_every_form_reads_as(const char *expected) {
    static const char *const FORMS[] = {
        "cat",
        "sed 's/$/\\r/'",
        "tr '\\n' '\\r'",
        "sed 's/^/\\x1b[1;32m/; s/: / \\x1b[0m&/; s/ \\x1b\\[0m/\\x1b[0m/; s/$/\\x1b[K/'",
        "sed 's/^/[rank3]:/'",
        "sed 's/^/[1,0]<stderr>:/'",
        "sed 's/^/ 0: /'",
        "sed 's/^/2021-03-01T00:00:00.000000000Z /'",
        "sed 's/^/ 45%|####5  | 9\\/20\\r/'",
        "sed 'a reading the next file'",
        "(cat; head -1 job.log | head -c 45)",
        "head -c -1",
        "sed 's/ /\\xc2\\xa0/g'",
        "(head -c 4096 /dev/zero; cat)",
        "(printf '\\357\\273\\277'; cat)",
        "iconv -f UTF-8 -t GBK",
        "iconv -f UTF-8 -t UTF-16",
        "iconv -f UTF-8 -t UTF-16LE",
        "iconv -f UTF-8 -t UTF-16BE",
        "gzip",
        "iconv -f UTF-8 -t UTF-16 | gzip",
        "(head -c 600000 /dev/zero | tr '\\0' x; echo; cat)",
    };
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        assert_equal(system(format("(%s) <job.log >form.log", FORMS[i])), 0);
        cr_assert(starts_with(gist("form.log"), expected), "%s gives %s", FORMS[i],
                  gist("form.log"));
    }
}

Test(logs, count_mindspores_graphs_and_not_its_runs_in_every_form) {
    write_mindspore(281, 281);
    assert_every_form_reads_as("281 281||:0|");
    assert_contains(story_report_with("job.log", NULL)->headline,
                    "281 graphs were compiled, and compiling never stopped.");
}

Test(logs, give_pytorchs_function_and_guard_in_every_form) {
    write_torch();
    assert_every_form_reads_as(
        "13 13|前向|/数据/train.py:31|a tensor's shape or type keeps changing: "
        "tensor 'x' size mismatch at index 0. expected 11, actual 12");
}

Test(logs, give_jaxs_shapes_in_every_form) {
    write_jax(30, 30);
    assert_every_form_reads_as("30 30|step|:0|a tensor's shape or type keeps changing: "
                               "float32[28,8] became float32[29,8]");
    assert_near(story_report_with("job.log", NULL)->compiles.seconds, 7.5, 0.001);
}

Test(logs, show_that_compiles_stopped) {
    write_mindspore(40, 400);
    assert_equal(arrlen(story_report_with("job.log", NULL)->findings), 0);
    assert_equal(system("sed -i 's/08:00:[0-9.]*/08:00:00.000.000/' job.log"), 0);
    assert_equal(arrlen(story_report_with("job.log", NULL)->findings), 0);
    write_jax(20, 200);
    assert_equal(arrlen(story_report_with("job.log", NULL)->findings), 0);
}

Test(logs, keep_processes_apart_and_count_each_graph_once) {
    log_file = fopen("job.log", "w");
    for (int id = 0; id < 30; id++) {
        for (int pid = 100; pid < 104; pid++) {
            if (id >= 3 && pid != 102)
                continue;
            session_line(pid, id, "CompileGraph graph_id:", id);
            session_line(pid, id, "Status record: end compile graph. graph id:", id);
        }
    }
    fclose(log_file);
    assert_equal(system("paste -d '' - - - <job.log >joined.log"), 0);
    const struct report *report = story_report_with("joined.log", "job.log");
    assert_equal(report->compiles.graph_ids, 30);
    assert_contains(report->notices[0], "from 4 processes. These figures are of pid 102");
}

Test(logs, give_what_a_cut_archive_holds) {
    write_mindspore(3000, 3000);
    assert_equal(system("gzip <job.log >whole.gz; head -c -2000 whole.gz >cut.gz"), 0);
    const struct report *report = story_report_with("cut.gz", NULL);
    cr_assert(report->compiles.count > 2000 && report->compiles.count < 3000);
    assert_contains(report->notices[0], "unexpected end of file");
}

Test(logs, say_which_setting_gives_compile_lines) {
    const char quiet[] = "[WARNING] ME(1,python):2021-03-01-08:00:00.000.000 [a.cc:1] f] slow\n";
    write_file("quiet.log", quiet, strlen(quiet));
    assert_contains(story_report_with("quiet.log", NULL)->notices[0], "run the job with GLOG_v=1");
}

// The trace is from UTC+8, and a segment comes every 50 of the log's compiles.
static const struct report *beside_a_trace(const char *started, int recorded_compiles) {
    story_begin(16 * GIB);
    trace_writer_set_run(story_writer(), RUN_STARTED_UNIX_NS, started);
    trace_writer_set_run(story_writer(), RUN_UTC_OFFSET, "28800");
    uint32_t call = line(7);
    uint32_t grow = native(call, "libmindspore.so", "");
    for (int i = 0; i < 281; i++) {
        step();
        launch("layer", 0, 0);
        if (i % 50)
            launch("layer", 0, 0);
        else
            allocate(ORIGIN_PLAIN, grow, GIB);
        if (i < recorded_compiles)
            compile(ENGINE_MINDSPORE, call, "Net", NULL, 0);
        else
            launch("layer", 0, 0);
    }
    write_mindspore(281, 281);
    return story_report_with("job.log", NULL);
}

Test(logs, are_laid_beside_a_trace_on_the_wall_clock) {
    const struct report *report = beside_a_trace(DAY_START_UNIX_NS, 1);
    assert_equal(report->compiles.count, 281);
    cr_assert_str_eq(report->findings[0].kind, "recompile");
    assert_near(report->findings[0].recompile.bytes_per_compile, GIB / 50.0, 0.02);
    assert_equal(report->findings[1].segments.compiles_between, 50);
}

Test(logs, add_nothing_that_the_trace_has_or_that_is_from_another_run) {
    const struct report *report = beside_a_trace(DAY_START_UNIX_NS, 281);
    assert_equal(report->compiles.count, 281);
    assert_equal(report->findings[0].shares->place.line, 7);
    report = beside_a_trace("1614643200000000000", 0);
    assert_equal(report->compiles.count, 0);
    assert_contains(report->notices[0], "from another time than the trace");
}

Test(logs, survive_any_damage) {
    write_mindspore(20, 20);
    assert_equal(system("mv job.log all.log"), 0);
    write_torch();
    assert_equal(system("head -40 job.log >>all.log"), 0);
    write_jax(8, 8);
    assert_equal(system("cat job.log >>all.log"), 0);
    size_t size;
    const char *sound = read_file("all.log", &size);
    AUTO_FREE char *damaged = malloc(size);
    for (uint64_t round = 0, state = 1; round < 200; round++) {
        memcpy(damaged, sound, size);
        for (int i = 0; i < 200; i++)
            damaged[next_random(&state) % size] = sound[next_random(&state) % size];
        write_file("damaged.log", damaged, size - next_random(&state) % 100);
        cr_assert_leq(story_report_with("damaged.log", NULL)->compiles.count, 20 + 2 * 12 + 8);
    }
}
