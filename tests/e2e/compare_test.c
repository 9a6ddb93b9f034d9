#include "tests/support/job.h"

SCRATCH_SUITE(diff);
SCRATCH_SUITE(check);

#define ANALYZER "\"$BUILD/analyzer\" "

static void record_as(const char *name, const char *options, const char *program) {
    record(options, format("\"$PROGRAMS\"/%s", program));
    output_of(format("mv trace.db %s", name));
}

Test(diff, names_the_line_and_the_kernel_that_the_control_lacks) {
    record_as("leaky.db", "", "dropout dynamic");
    record_as("control.db", "", "dropout fixed");
    json_t *root = parse(output_of(ANALYZER "diff --json leaky.db control.db"));
    assert_contains(text_at(root, "summary"),
                    "leaky.db grows 384 KiB a step; control.db is stable");
    assert_equal(number_at(root, "sites.0.site.line"), marked_line("dropout.cu", "generator"));
    assert_equal(number_at(root, "sites.0.bytes_per_step.0"), 384 * KIB);
    assert_equal(number_at(root, "sites.0.bytes_per_step.1"), 0);
    cr_assert_str_eq(text_at(root, "kernels.0.name"), "generate_seed_pseudo");
    assert_equal(number_at(root, "kernels.0.count.0"), 400);
    assert_contains(output_of(ANALYZER "diff control.db leaky.db"),
                    "Only in leaky.db: cuRAND generators");
}

Test(diff, finds_nothing_between_two_runs_of_one_program) {
    record_as("a.db", "", "dropout fixed");
    record_as("b.db", "", "dropout fixed");
    assert_contains(text_at(parse(output_of(ANALYZER "diff --json a.db b.db")), "summary"),
                    "No site, kernel or compile differs");
}

Test(diff, counts_compiles) {
    record_as("a.db", "", "compiles graphs_kept");
    record_as("b.db", "", "compiles graph_updated");
    json_t *root = parse(output_of(ANALYZER "diff --json a.db b.db"));
    assert_equal(number_at(root, "compiles.0.count.0"), 60);
    assert_equal(number_at(root, "compiles.0.count.1"), 1);
}

static void assert_check(const char *arguments, int status, const char *words) {
    struct outcome outcome = shell(format(ANALYZER "check %s", arguments));
    assert_equal_at(arguments, outcome.status, status);
    assert_contains(outcome.out, words);
}

Test(check, holds_growth_and_the_peak_to_their_limits) {
    record_as("leaky.db", "", "workload leak");
    assert_check("leaky.db", 1, "fail     growth    64.0 KiB a step, from ");
    assert_check("--max-growth 63KiB leaky.db", 1, "FAILED");
    assert_check("--max-growth 64KiB --max-peak 6400KiB leaky.db", 0, "passed");
    assert_check("--max-growth 64KiB --max-peak 6399KiB leaky.db", 1, "fail     peak");
}

Test(check, fails_a_folder_in_which_one_job_died) {
    output_of("mkdir ranks");
    record_as("ranks/0.db", "", "workload fail");
    record_as("ranks/1.db", "", "dropout fixed");
    assert_check("--max-growth 1GiB ranks", 1, "fail     failure");
    assert_check("ranks/1.db", 0, "passed");
}

Test(check, counts_compiles_after_warm_up) {
    record_as("recompiling.db", "", "compiles graphs_destroyed");
    assert_check("recompiling.db", 1, "fail     compiles");
    json_t *root = parse(shell(ANALYZER "check --json --warmup 50 recompiling.db").out);
    int64_t late = number_at(root, "checks.2.value");
    cr_assert(late == 9 || late == 10, "%s", dump(root));
    assert_check(format("--warmup 50 --max-compiles %d recompiling.db", (int)late), 0, "passed");
    assert_check(format("--warmup 50 --max-compiles %d recompiling.db", (int)late - 1), 1,
                 "FAILED");
}

Test(check, says_what_it_cannot_judge_and_fails_on_that_if_strict) {
    record_as("short.db", "", "workload leak 3");
    assert_check("short.db", 0, "unknown  growth");
    cr_assert(json_is_false(at(parse(output_of(ANALYZER "check --json short.db")), "judged_all")));
    assert_check("--strict short.db", 1, "FAILED");
}

Test(check, holds_every_peak_to_a_baseline) {
    record_as("before.db", "", "workload leak 100");
    record_as("after.db", "", "workload leak 200");
    assert_check("--max-growth 1GiB --baseline before.db after.db", 1, "fail     peak");
    assert_check("--max-growth 1GiB --baseline after.db before.db", 0, "pass     total");
    assert_check("--max-growth 1GiB --baseline before.db --tolerance 101 after.db", 0, "passed");
    assert_check("--max-growth 1GiB --max-reserved 6399KiB before.db", 1, "fail     reserved");
    assert_check("--max-growth 1GiB --max-total 128MiB before.db", 1, "fail     total");
}
