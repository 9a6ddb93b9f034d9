#include "tests/support/job.h"

SCRATCH_SUITE(tracer);
SCRATCH_SUITE(guest);

#define LEAK "\"$PROGRAMS/workload\" leak"
#define TIMED "VRAMTRACE_KERNEL_TIMES=1 "

static void assert_leak_is_found(json_t *root) {
    assert_verdict(root, "growing", 1);
    assert_finding(root, "retained", "workload.cu", "allocate", 64 * KIB);
}

Test(tracer, counts_every_kind_of_allocation_once) {
    json_t *expected = parse(record("", "\"$PROGRAMS/every_allocation\"").out);
    json_t *root = report();
    const char *keys[] = {"peak_allocated", "final_allocated", "peak_pinned"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_equal_at(keys[i], number_at(at(root, "memory"), keys[i]),
                        number_at(expected, keys[i]));
    assert_equal(number_at(root, "memory.final_reserved") + number_at(root, "devices.0.outside"),
                 number_at(expected, "device_used"));
    assert_equal(number_at(root, "events.copies"), 2);
    assert_contains(text_at(root, "notices.0"), "1 failed allocation");
}

Test(tracer, serves_every_cupti_from_11_8_on) {
    const char *versions[] = {"18", "19", "22", "24", "28", "130000", "130200", "130300", "130501"};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        json_t *root = report_of(format("--cupti-version %s", versions[i]), TIMED LEAK);
        assert_leak_is_found(root);
        assert_equal(number_at(root, "events.kernel_times"), 100);
    }
}

Test(tracer, tells_call_sites_apart_in_a_program_with_no_lines) {
    output_of("strip --strip-debug -o dropout \"$PROGRAMS/dropout\"");
    json_t *root = report_of("", "./dropout dynamic");
    cr_assert_str_eq(text_at(root, "findings.0.site.function"), "dropout");
    cr_assert(json_is_null(at(root, "findings.0.site.line")));
    assert_equal(number_at(root, "findings.0.sites.1.bytes_per_step"), 192 * KIB);
    assert_equal(number_at(root, "memory.final_allocated"), (64 + 75) * MIB + 512);
}

Test(tracer, finds_an_interior_pointer_deep_in_a_large_argument) {
    json_t *root = report_of("", "\"$PROGRAMS/workload\" large_argument");
    cr_assert_str_eq(text_at(root, "findings.0.kernels.0"), "lookup");
}

Test(tracer, replays_addresses_that_threads_reuse_at_once) {
    json_t *root = report_of("", "\"$PROGRAMS/workload\" threads 2000");
    assert_equal(number_at(root, "events.allocations"), 16000);
    assert_equal(number_at(root, "memory.final_allocated"), 4 * KIB);
    assert_lacks(dump(at(root, "notices")), "not exact");
}

Test(tracer, finds_streams_that_are_never_destroyed) {
    assert_finding(report_of("", "\"$PROGRAMS/workload\" streams"), "library-state", "workload.cu",
                   "stream", 0);
}

Test(tracer, records_nvtx_that_starts_before_cuda) {
    json_t *root = report_of("", "NVTX_INJECTION64_PATH=\"$TRACER\" \"$PROGRAMS/workload\" ranges");
    assert_equal(number_at(root, "events.ranges"), 200);
    assert_equal(number_at(root, "steps"), 100);
}

Test(tracer, follows_a_device_reset) {
    json_t *root = report_of("", TIMED "\"$PROGRAMS/workload\" reset");
    assert_equal(number_at(root, "memory.final_allocated"), KIB);
    assert_equal(number_at(root, "events.kernel_times"), 101);
}

Test(tracer, has_the_failure_of_a_job_that_is_killed_at_once) {
    assert_equal(record("", "\"$PROGRAMS/workload\" fail_and_die").status, 128 + 9);
    json_t *root = report();
    cr_assert_str_eq(text_at(root, "verdict"), "oom");
    cr_assert(json_is_false(at(root, "run.finished")));
}

Test(tracer, counts_the_records_that_cupti_drops) {
    json_t *root = report_of("--quirk drop-records", TIMED LEAK);
    assert_leak_is_found(root);
    assert_equal(number_at(root, "events.dropped"), 20);
}

Test(tracer, leaves_out_kernel_times_when_told) {
    json_t *root = report_of("", "VRAMTRACE_LEVEL=full VRAMTRACE_KERNEL_TIMES=0 " LEAK);
    assert_leak_is_found(root);
    assert_equal(number_at(root, "events.kernel_times"), 0);
}

// Runs every CPython on PATH, in pyenv, or in $VRAMTRACE_PYTHONS.
Test(tracer, reads_the_frames_of_each_python) {
    char *pythons = format("%s", output_of("\"$SOURCE/tests/support/pythons\""));
    cr_assert_str_neq(pythons, "");
    for (char *python; (python = strsep(&pythons, "\n")) && *python;) {
        json_t *root = report_of("", format("'%s' \"$SCENARIOS/bare_python.py\"", python));
        assert_finding(root, "retained", "bare_python.py", "leak", 4096);
        cr_assert_str_eq(text_at(root, "findings.0.site.function"), "泄漏", "%s", python);
    }
}

Test(tracer, gives_each_line_of_long_functions_whose_addresses_are_reused_in_each_python) {
    char *pythons = format("%s", output_of("\"$SOURCE/tests/support/pythons\""));
    for (char *python; (python = strsep(&pythons, "\n")) && *python;) {
        const char *own = record("", format("'%s' \"$SCENARIOS/generated_code.py\"", python)).out;
        cr_assert_gt(strlen(own), 10000, "%s", python);
        const char *ours = output_of("\"$BUILD/analyzer\" sql --csv trace.db 'SELECT file, line "
                                     "FROM allocations ORDER BY id' | tr -d '\\r' | tail -n +2");
        cr_assert(strcmp(ours, own) == 0, "%s gives other lines", python);
    }
}

static void assert_unharmed(const char *options, const char *command, const char *warning) {
    struct outcome outcome = record(options, command);
    assert_equal(outcome.status, 0);
    cr_assert_str_eq(outcome.out, "done\n");
    assert_one_warning(outcome, warning);
}

Test(guest, says_why_it_has_no_cupti) {
    const char *cases[][3] = {
        {"", "VRAMTRACE_CUPTI=/nowhere.so " LEAK, "CUPTI cannot be loaded"},
        {"", "VRAMTRACE_CUPTI=libm.so.6 " LEAK, "this CUPTI has no"},
        {"--quirk subscribed", LEAK, "another tool"},
        {"--quirk old-driver", LEAK, "older than CUPTI"},
        {"--quirk old-driver --cupti-version 28", LEAK, "older than CUPTI"},
        {"--cupti-version 17", LEAK, "not one of CUDA 11.8 to 13.x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_unharmed(cases[i][0], cases[i][1], cases[i][2]);
        json_t *root = report();
        assert_verdict(root, "inconclusive", 0);
        assert_contains(text_at(root, "notices.0"), cases[i][2]);
        cr_assert(json_is_null(at(root, "memory.peak_allocated")));
    }
}

Test(guest, records_all_else_with_no_nvml) {
    assert_unharmed("--quirk no-nvml", LEAK, "NVML is not available");
    json_t *root = report();
    assert_leak_is_found(root);
    cr_assert(json_is_null(at(root, "devices.0.outside")));
}

Test(guest, keeps_what_came_before_cupti_failed) {
    assert_unharmed("--quirk fatal-error", LEAK, "CUPTI failed");
    json_t *root = report();
    assert_leak_is_found(root);
    cr_assert_str_eq(text_at(root, "findings.0.confidence"), "medium");
}

Test(guest, writes_elsewhere_when_the_path_is_unwritable) {
    assert_unharmed("", "TMPDIR=\"$PWD\" VRAMTRACE_OUTPUT=/proc/trace.db " LEAK,
                    "cannot create /proc/trace.db");
    output_of("mv vramtrace-*.db trace.db");
    assert_leak_is_found(report());
    assert_unharmed("", "TMPDIR=/proc VRAMTRACE_OUTPUT=/proc/trace.db " LEAK,
                    "Nothing is recorded");
}

Test(guest, steps_aside_when_the_file_cannot_grow) {
    assert_unharmed("", "prlimit --fsize=45000 " LEAK " 200000", "Recording stops here");
}

Test(guest, leaves_no_file_in_a_process_that_never_uses_a_device) {
    assert_equal(record("", "python3 -c 'import ctypes; exit(ctypes.CDLL(None).cuInit(0))'").status,
                 0);
    assert_lacks(output_of("ls"), ".db");
}

Test(guest, never_overwrites_a_file) {
    write_file("old.db", "precious", 8);
    assert_unharmed("", "VRAMTRACE_OUTPUT=old.db " LEAK, "exists");
    cr_assert_str_eq(read_file("old.db", NULL), "precious");
    output_of("mv old.*.db trace.db");
    assert_leak_is_found(report());
}

Test(guest, copes_with_containers_wsl_and_an_early_teardown) {
    const char *quirks[] = {"host-pids", "no-process-memory", "early-teardown"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++)
        assert_leak_is_found(report_of(format("--other-process 1GiB --quirk %s", quirks[i]), LEAK));
}

Test(guest, does_not_break_a_stream_capture) {
    json_t *root = report_of("", TIMED "\"$PROGRAMS/workload\" graphs");
    assert_equal(number_at(root, "steps"), 101);
    assert_equal(number_at(root, "events.kernel_times"), 101 * 20);
}
