// The simulated device is only a test if it punishes what the real one does.
#include "tests/support/job.h"

SCRATCH_SUITE(simgpu);

static struct outcome with_rude_tool(const char *offence, const char *job) {
    return shell(format("\"$BUILD/simgpu\" -- env OFFENCE=%s "
                        "CUDA_INJECTION64_PATH=\"$BUILD/librude_tool.so\" \"$PROGRAMS\"/%s",
                        offence, job));
}

Test(simgpu, aborts_a_tool_that_breaks_a_rule) {
    const char *cases[][3] = {
        {"call-in-injection", "leaky", "inside InitializeInjection"},
        {"call-in-callback", "leaky", "inside a CUPTI callback"},
        {"flush-in-resource-callback", "leaky", "from a resource or buffer callback"},
        {"refuse-buffer", "leaky", "refused an activity buffer"},
        {"break-capture", "workload graphs", "another thread's stream capture"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = with_rude_tool(cases[i][0], cases[i][1]);
        assert_equal(outcome.status, 128 + 6);
        assert_contains(outcome.err, cases[i][2]);
    }
}

Test(simgpu, crashes_a_tool_that_reads_too_far) {
    assert_equal(with_rude_tool("read-past-arguments", "leaky").status, 128 + 11);
    assert_equal(with_rude_tool("read-past-an-argument", "leaky").status, 128 + 11);
}

Test(simgpu, is_awkward_towards_a_tool_that_behaves) {
    struct outcome outcome = with_rude_tool("none", "workload leak 300");
    assert_equal(outcome.status, 0);
    cr_assert_str_eq(outcome.err, "second subscriber refused\nnested calls\nall spellings\n"
                                  "correlation wrapped\nmodule loaded mid-launch\n"
                                  "records out of order\nrecords without times\n");
}

Test(simgpu, tells_a_launcher_about_the_card_through_nvml) {
    cr_assert_str_eq(output_of("\"$BUILD/simgpu\" --card T4 --devices 2 -- "
                               "python3 \"$SCENARIOS/asks_nvml.py\""),
                     "1 Tesla T4 7 5 0\n");
}

Test(simgpu, refuses_bad_options) {
    const char *options[] = {"--capacity 4XB", "--capacity -1", "--devices 0", "--quirk none"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct outcome outcome = shell(format("\"$BUILD/simgpu\" %s -- true", options[i]));
        assert_equal(outcome.status, 2);
        assert_one_warning(outcome, "is not");
    }
}
