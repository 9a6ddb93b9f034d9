#include "tests/support/job.h"

SCRATCH_SUITE(import);

#define MAKE "python3 \"$SOURCE/tests/support/made_up.py\" "
#define ANALYZER "\"$BUILD/analyzer\" "

static json_t *report_on(const char *file) {
    return parse(output_of(format(ANALYZER "report --json %s", file)));
}

static void assert_leak(json_t *root) {
    assert_verdict(root, "growing", 1);
    assert_equal(number_at(root, "findings.0.bytes_per_step"), MIB);
    // Nsight's export has a second process.
    assert_equal(number_at(root, "memory.peak_allocated"),
                 43 * MIB + (json_array_size(at(root, "processes")) ? 512 : 0));
}

Test(import, each_kind_is_known_by_content_packed_piped_or_saved) {
    const char *const KINDS[] = {"snapshot", "profile", "nsight"};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        output_of(
            format("rm -rf f* d && " MAKE
                   "%s f && gzip -k f && zstd -q f && xz -k f && bzip2 -k f && mkdir d && cp f d "
                   "&& zip -qr f.zip d && zip -q0 f0.zip f.gz && " ANALYZER "import f -o f.db && "
                   "gzip -k f.db",
                   KINDS[i]));
        const char *const FORMS[] = {"f",     "f.gz",   "f.zst", "f.zip", "f.xz",
                                     "f.bz2", "f0.zip", "- < f", "f.db",  "f.db.gz"};
        for (size_t form = 0; form < COUNT_OF(FORMS); form++)
            assert_leak(report_on(FORMS[form]));
        assert_contains(shell(ANALYZER "import f -o f.db").err, "exists already");
    }
}

Test(import, a_file_that_is_cut_short_gives_what_it_has) {
    const char *const CUTS[][2] = {{"snapshot f && head -c -700 f", "cut short"},
                                   {"profile f && head -c -700 f", "cut short"},
                                   {"profile f && gzip < f | head -c -100", "up to some damage"},
                                   {"nsight f && head -c -512 f", "could not be read"}};
    for (size_t i = 0; i < COUNT_OF(CUTS); i++) {
        output_of(format(MAKE "%s > cut", CUTS[i][0]));
        json_t *root = report_on("cut");
        assert_contains(dump(at(root, "notices")), CUTS[i][1]);
        cr_assert_geq(number_at(root, "events.allocations"), 60, "%s", CUTS[i][0]);
    }
}

Test(import, the_oldest_snapshots_have_only_segments) {
    output_of(MAKE "snapshot_1_13 f");
    json_t *root = report_on("f");
    assert_verdict(root, "inconclusive", 0);
    assert_equal(number_at(root, "memory.final_allocated"), 40 * MIB);
    assert_equal(number_at(root, "memory.final_reserved"), 44 * MIB);
    cr_assert(json_is_null(at(root, "memory.peak_allocated")));
    assert_contains(text_at(root, "notices.0"), "40.0 MiB from train.py:7");
    assert_contains(output_of(ANALYZER "export --format folded f"), "(train.py:7) 41943040");
}

Test(import, nsight_gives_call_chains_ranges_and_graphs_of_all_its_processes) {
    output_of(MAKE "nsight f");
    json_t *root = report_on("f");
    cr_assert_str_eq(text_at(root, "findings.0.site.function"), "keep");
    cr_assert_str_eq(text_at(root, "step_source"), "nvtx");
    assert_equal(number_at(root, "events.graph_launches"), 40);
    assert_equal(number_at(root, "compiles.graph_ids"), 1);
    assert_equal(number_at(root, "steps"), 40);
    assert_equal(number_at(root, "events.kernels"), 2 * 40);
    assert_equal(number_at(root, "memory.peak_allocated"), 43 * MIB + 512);
    assert_equal(number_at(root, "processes.0.pid"), 9);
    assert_equal(number_at(root, "processes.0.peak"), 43 * MIB);
    assert_equal(number_at(root, "processes.1.peak"), 512);

    output_of("python3 -c \"import sqlite3; sqlite3.connect('f').executescript('CREATE TABLE "
              "TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid); INSERT INTO TARGET_INFO_CUDA_DEVICE "
              "VALUES (0, 0, 9), (3, 0, 8)')\"");
    assert_equal(number_at(report_on("f"), "processes.1.device"), 3);
}

Test(import, pytorchs_memory_timeline_has_the_peak_of_our_trace) {
    json_t *ours = parse(record("", with_torch("recorded_twice.py timeline")).out);
    const char *const FILES[] = {"timeline.raw.json.gz", "timeline.json"};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        json_t *root = report_on(FILES[i]);
        assert_near(number_at(root, "memory.peak_allocated"), number_at(ours, "peak_allocated"),
                    0.01);
        assert_equal(number_at(root, "run.rows_not_understood"), 0);
        cr_assert_gt(number_at(root, "ledgers.0.tensors.parameters"), 0);
    }
}

Test(import, a_profile_too_large_to_sort_in_memory_is_read_whole) {
    skip_if_quick();
    output_of(MAKE "large_profile f 135");
    json_t *root = report_on("f");
    assert_equal(number_at(root, "events.allocations"), 135 * 1001);
    assert_equal(number_at(root, "memory.peak_allocated"), 138 * MIB);
}

Test(import, pytorchs_history_and_our_trace_of_one_run_agree) {
    const char *figures = record("", with_torch("recorded_twice.py history")).out;
    json_t *reports[] = {report(), report_on("snapshot.pickle")};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        assert_verdict(reports[i], "growing", 1);
        assert_site(reports[i], "retained", "recorded_twice.py", "kept");
        assert_figures(reports[i], figures);
    }
    assert_equal(number_at(reports[0], "findings.0.bytes"),
                 number_at(reports[1], "findings.0.bytes"));
}

Test(import, a_history_with_annotations_and_pinned_memory) {
    const char *figures = output_of(
        format("\"$BUILD/simgpu\" -- %s", with_torch("recorded_twice.py annotated_history")));
    json_t *root = report_on("snapshot.pickle");
    assert_site(root, "retained", "recorded_twice.py", "kept");
    assert_figures(root, figures);
    assert_lacks(dump(at(root, "notices")), "understood");
}

Test(import, a_history_that_has_wrapped_with_expandable_segments_and_a_private_pool) {
    const char *figures =
        output_of(format("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True \"$BUILD/simgpu\" -- %s",
                         with_torch("recorded_twice.py wrapped_history")));
    json_t *root = report_on("snapshot.pickle");
    assert_site(root, "retained", "recorded_twice.py", "kept");
    assert_figures(root, figures);
    cr_assert_lt(number_at(root, "steps"), 40);
}

Test(import, a_history_too_short_to_show_a_leak_does_not_rule_one_out) {
    output_of(format("\"$BUILD/simgpu\" --capacity 4GiB -- %s",
                     with_torch("recorded_twice.py dies_after_wrapping")));
    json_t *root = report_on("snapshot.pickle");
    assert_site(root, "peak", "recorded_twice.py", "older");
    assert_contains(text_at(root, "findings.0.summary"), "a leak or one large step");
}

Test(import, todays_profile_gives_pytorchs_figures_and_the_function) {
    const char *figures =
        output_of(format("\"$BUILD/simgpu\" -- %s", with_torch("recorded_twice.py profile")));
    json_t *root = report_on("profile.json");
    assert_verdict(root, "growing", 1);
    assert_site(root, "retained", "recorded_twice.py", "keep");
    assert_figures(root, figures);
}

Test(import, pytorchs_own_message_gives_the_cause_that_the_trace_does) {
    const char *error = record("--capacity 4GiB", with_torch("squeezed.py pinned_segments")).err;
    write_file("pasted", error, strlen(error));
    json_t *root = report_on("- < pasted");
    cr_assert_str_eq(text_at(root, "oom.cause"), text_at(report(), "oom.cause"));
    assert_equal(number_at(root, "oom.site.line"), number_at(report(), "oom.site.line"));
    assert_near(number_at(root, "oom.cached"), number_at(report(), "oom.cached"), 0.01);
}
