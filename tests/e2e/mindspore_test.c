// "281 graphs" and "1024 MiB segments", each with its fixed variant; and MindSpore's own GPU pool.
#include "tests/support/job.h"

SCRATCH_SUITE(graphs_281);
SCRATCH_SUITE(pool_growth);
SCRATCH_SUITE(mindspore_pool);

#define CASE(arguments, sizes) \
    "mindspore_cases.py " arguments " \"$PROGRAMS/libbest_fit.so\" " sizes

static void assert_281_graphs(const char *environment) {
    struct outcome outcome;
    const char *job = with_framework(environment, CASE("images faulty", "281 40"));
    json_t *root = report_of_run("--capacity 13GiB --other-process 1GiB",
                                 format("env GLOG_v=1 %s", job), &outcome);
    assert_verdict(root, "growing", 2);
    assert_recompile(root, "mindspore_cases.py", "image", 281, "value");
    assert_contains(text_at(root, "summary"),
                    "281 graphs were compiled, and compiling never stopped");
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), 40 * MIB, 0.05);
    assert_contains(outcome.err, "100% of");
    assert_contains(dump(at(root, "notices")), "No other process is to blame");

    write_file("job.log", outcome.err, strlen(outcome.err));
    root = parse(output_of("\"$BUILD/analyzer\" report --json job.log"));
    assert_verdict(root, "inconclusive", 1);
    assert_equal(number_at(root, "compiles.graph_ids"), 281);
    cr_assert(json_is_true(at(root, "findings.0.compiles.still_coming")));
    cr_assert_str_eq(text_at(root, "findings.0.compiles.name"), "Classifier");
    cr_assert(json_is_null(at(root, "findings.0.bytes")));
}

static void assert_stairs(const char *environment) {
    struct outcome outcome;
    // 32 rounds and 128 MiB stand for the case's thousand and 4.
    json_t *root =
        report_of_run("", with_framework(environment, CASE("rounds faulty", "32 127")), &outcome);
    assert_verdict(root, "growing", 2);
    assert_recompile(root, "mindspore_cases.py", "round", 32, "rebuilt");
    assert_equal(number_at(root, "findings.0.compiles.bytes_per_compile"), GIB / 8);
    assert_contains(text_at(root, "findings.0.fix"), "build the cell and its optimizer once");
    assert_contains(text_at(root, "summary"), "About 95 more will fill it");
    cr_assert_str_eq(text_at(root, "findings.1.summary"), "The pool grows in blocks of 1024 MiB");
    assert_near(json_number_value(at(root, "findings.1.stairs.compiles_between")), 8, 0);
    assert_lacks(outcome.err, "[INFO]");
}

static void assert_unlike_the_control(void) {
    output_of("mv trace.db growing.db");
    record("", with_torch("recompiles.py federated_rounds"));
    json_t *root = parse(output_of("\"$BUILD/analyzer\" diff --json growing.db trace.db"));
    assert_contains(text_at(root, "summary"), "with 32 compiles; trace.db is stable");
    assert_equal(number_at(root, "compiles.0.site.line"),
                 marked_line("mindspore_cases.py", "round"));
    assert_equal(number_at(root, "compiles.0.count.1"), 0);
}

static void assert_clean(const char *environment, const char *job) {
    json_t *root = report_of_run("", with_framework(environment, job), NULL);
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "compiles.count"), 1);
}

#define RELEASE(name, environment) \
    Test(graphs_281, name##_compiles_for_every_image) { \
        assert_281_graphs(environment); \
    } \
    Test(graphs_281, name##_is_clean_once_fixed) { \
        assert_clean(environment, CASE("images fixed", "281 40")); \
    } \
    Test(pool_growth, name##_compiles_for_every_round) { \
        assert_stairs(environment); \
        assert_unlike_the_control(); \
    } \
    Test(pool_growth, name##_is_clean_once_fixed) { \
        assert_clean(environment, CASE("rounds fixed", "32 127")); \
    }

RELEASE(current, "mindspore")
RELEASE(release_2_7, "mindspore-2.7")

Test(graphs_281, a_log_stands_in_for_the_helper) {
    const char *job = with_framework("mindspore", CASE("images faulty", "40 127"));
    struct outcome outcome = record("", format("VRAMTRACE_HELPER=0 TZ=XXX-8 GLOG_v=1 %s", job));
    assert_equal(number_at(report(), "compiles.count"), 0);
    write_file("job.log", outcome.err, strlen(outcome.err));
    json_t *root = parse(output_of("\"$BUILD/analyzer\" report --json job.log trace.db"));
    assert_equal(number_at(root, "findings.0.compiles.count"), 40);
    assert_equal(number_at(root, "findings.0.compiles.bytes_per_compile"), GIB / 8);
}

Test(mindspore_pool, equals_mindspores_own_totals_and_ties_blocks_to_compiles) {
    // MindSpore picks its GPU plug-in by what nvcc says.
    output_of("mkdir bin; echo 'echo Cuda compilation tools, release 11.6,' | sed '1i #!/bin/sh' "
              ">bin/nvcc; chmod +x bin/nvcc");
    struct outcome outcome;
    const char *job = with_framework("mindspore", "mindspore_pool.py rebuilds");
    json_t *root = report_of_run("", format("env CUDA_HOME=\"$PWD\" %s", job), &outcome);
    assert_figures(root, outcome.out);
    assert_verdict(root, "growing", 1);
    assert_recompile(root, "mindspore_pool.py", "call", 30, "rebuilt");
    assert_near(number_at(root, "findings.0.compiles.bytes_per_compile"), 4.25 * MIB, 0.01);
}
