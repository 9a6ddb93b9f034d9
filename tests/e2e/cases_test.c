// The founding cases, each with its fixed variant.
#include "tests/support/job.h"

SCRATCH_SUITE(cached);
SCRATCH_SUITE(dropout);

// The sigmoid's output, the masks and two scalars.
#define IOU_BYTES_PER_STEP (MIB + 256 * KIB + 2 * 512ULL)

Test(cached, names_the_tensors_that_the_meter_keeps) {
    json_t *root = report_of("--capacity 4GiB", with_cold_torch("iou_meter.py leaky"));
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "iou_meter.py", "saved", IOU_BYTES_PER_STEP);
    assert_equal(number_at(root, "steps"), 300);
    assert_contains(text_at(root, "findings.0.kernels.0"), "sigmoid");
    assert_contains(text_at(root, "findings.0.fix"), "detach");

    const char *text = output_of("\"$BUILD/analyzer\" report trace.db | head -24");
    assert_contains(text, "Memory grows 1.3 MiB a step. The card will be full in about 2,");
    assert_contains(text, "probabilities = torch.sigmoid(logits)");
    assert_contains(text, "detach");
}

Test(cached, foretells_the_step_at_which_the_job_dies) {
    skip_unless_all();
    json_t *early = report_of("--capacity 1GiB", with_torch("iou_meter.py leaky 200"));
    struct outcome outcome = record("--capacity 1GiB", with_torch("iou_meter.py leaky 2000"));
    assert_contains(outcome.err, "CUDA out of memory");
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_finding(root, "retained", "iou_meter.py", "saved", IOU_BYTES_PER_STEP);
    assert_near(200 + number_at(early, "growth.steps_until_full"), number_at(root, "steps"), 0.05);
}

Test(cached, says_why_the_cache_could_not_serve_where_the_rest_is_and_who_holds_it) {
    const char *text = shell(format("\"$BUILD/simgpu\" --capacity 11GiB --context 700MiB -- "
                                    "\"$BUILD/analyzer\" run -- %s",
                                    with_cold_torch("iou_meter.py leaky 300 1408")))
                           .err;
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_finding(root, "retained", "iou_meter.py", "saved", 0);
    cr_assert_gt(number_at(root, "oom.cached"), number_at(root, "oom.requested"));
    cr_assert_lt(number_at(root, "oom.largest_free_piece"), number_at(root, "oom.requested"));
    assert_contains(text, "pinned by");
    assert_contains(text, "context                        700 MiB     700 MiB");
    assert_contains(text,
                    format("held by   meter.sum → autograd graph → %d saved tensors, from train()",
                           4 * (int)number_at(root, "steps")));
    assert_contains(text_at(root, "findings.0.fix"), "meter.sum carries the autograd graph");
}

Test(cached, is_stable_once_detached) {
    assert_verdict(report_of("", with_torch("iou_meter.py fixed")), "stable", 0);
}

Test(dropout, names_both_calls_and_the_random_number_kernels) {
    json_t *root = report_of("", "\"$PROGRAMS/dropout\" dynamic");
    assert_verdict(root, "growing", 1);
    assert_finding(root, "library-state", "dropout.cu", "generator", 384 * KIB);
    const char *calls[] = {"first_call", "second_call"};
    for (int i = 0; i < 2; i++) {
        json_t *site = at(root, format("findings.0.sites.%d", i));
        assert_equal(number_at(site, "caller.line"), marked_line("dropout.cu", calls[i]));
        assert_equal(number_at(site, "bytes_per_step"), 192 * KIB);
    }
    assert_contains(text_at(root, "findings.0.kernel_evidence"),
                    "written by generate_seed_pseudo; last used by gen_sequenced, and by nothing");
}

Test(dropout, explains_the_failure_inside_curand) {
    struct outcome outcome = record("--capacity 384MiB", "\"$PROGRAMS/dropout\" dynamic 5000");
    assert_equal(outcome.status, 1);
    json_t *root = report();
    assert_verdict(root, "oom", 1);
    assert_finding(root, "library-state", "dropout.cu", "generator", 384 * KIB);
    assert_contains(dump(at(root, "oom")), "less than one of the driver's pages");
    // The generators are a library's, so the job's own 80 MiB stay above them to the last column.
    assert_contains(output_of("\"$BUILD/analyzer\" timeline --ascii trace.db"), "#\n");
}

Test(dropout, finds_the_slow_leak_among_large_stable_blocks) {
    json_t *root = report_of("", "\"$PROGRAMS/dropout\" static");
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "dropout.cu", "argmax", 512);
    cr_assert_str_eq(text_at(root, "findings.0.kernels.0"), "argmax");
}

Test(dropout, is_stable_once_fixed) {
    json_t *root = report_of("", "\"$PROGRAMS/dropout\" fixed");
    assert_verdict(root, "stable", 0);
    assert_equal(number_at(root, "steps"), 200);
}
