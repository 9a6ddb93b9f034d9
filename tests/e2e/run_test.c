#include <unistd.h>

#include "tests/support/job.h"

SCRATCH_SUITE(run);

#define ANALYZER "\"$BUILD/analyzer\" "
#define RUN "\"$BUILD/simgpu\" -- " ANALYZER "run -- "
#define INJECTED "\"$BUILD/simgpu\" -- env CUDA_INJECTION64_PATH=\"$TRACER\" "
#define STEADY "\"$PROGRAMS/dropout\" fixed 100"
#define LEAKY "\"$PROGRAMS/leaky\""
// It dies while it is still making its first few blocks.
#define DYING \
    "python3 -c 'import ctypes, os, signal, time\n" \
    "cuda, place = ctypes.CDLL(\"libcuda.so.1\"), ctypes.c_void_p()\n" \
    "cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(place), 0)\n" \
    "cuda.cuCtxSetCurrent(place)\n" \
    "for _ in range(5): cuda.cuMemAlloc_v2(ctypes.byref(place), 1 << 20)\n" \
    "time.sleep(2), os.kill(os.getpid(), signal.SIGFPE)'"

Test(run, leaves_the_standard_output_to_the_job) {
    struct outcome outcome = shell(RUN "sh -c 'echo own; " LEAKY " >/dev/null'");
    cr_assert_str_eq(outcome.out, "own\n");
    assert_contains(outcome.err, "Memory grows");
}

Test(run, passes_on_each_signal_once) {
    cr_assert_str_eq(output_of("python3 \"$SOURCE/tests/support/signal_counts.py\" " ANALYZER),
                     "once\nonce\nonce\nonce\n");
}

static void assert_newest_has_the_name(const char *recorded) {
    output_of(format("rm -f *.db; %s" STEADY " && %s" LEAKY, recorded, recorded));
    assert_equal(shell(ANALYZER "check trace.db").status, 1);
    assert_contains(output_of(ANALYZER "report trace.old-*.db"), "stable");
    assert_lacks(output_of(ANALYZER "report ."), "stable");
}

Test(run, gives_the_name_to_the_newest_trace_and_keeps_the_older) {
    assert_newest_has_the_name(RUN);
    assert_newest_has_the_name(INJECTED);
    shell(RUN "false");
    cr_assert_neq(access("trace.db", F_OK), 0);
    cr_assert_str_eq(output_of("ls trace.old-*.db | wc -l"), "2\n");
}

Test(run, gives_each_of_its_processes_a_trace) {
    output_of(RUN "sh -c '" STEADY "; " STEADY "'");
    cr_assert_str_eq(output_of("ls trace.db trace.[0-9]*.db | wc -l"), "2\n");
}

Test(run, says_first_that_a_signal_killed_the_job) {
    struct outcome outcome = shell(RUN DYING);
    assert_equal(outcome.status, 136);
    cr_assert(starts_with(outcome.err, "The job was killed by SIGFPE."), SHOWN, outcome.err);
    assert_lacks(outcome.err, "grows");
    assert_contains(text_at(report(), "summary"), "killed by SIGFPE");
    shell(INJECTED DYING);
    assert_contains(text_at(report(), "summary"), "killed by a signal");
    assert_equal(shell(ANALYZER "check trace.db").status, 1);
}

Test(run, leaves_a_trace_that_check_passes_only_whole) {
    output_of(RUN STEADY " && " ANALYZER "check trace.db");
    static const char *const HARMS[] = {
        "truncate -s -1 harmed.db",
        "python3 -c \"import sqlite3; sqlite3.connect('harmed.db', isolation_level=None)"
        ".execute('UPDATE chunks SET data = substr(data, 1, 40)')\"",
        "truncate -s -1 harmed.db && " ANALYZER "export --redact harmed.db -o shared.db && "
        "mv shared.db harmed.db"};
    for (size_t i = 0; i < COUNT_OF(HARMS); i++) {
        output_of(format("cp trace.db harmed.db && %s", HARMS[i]));
        struct outcome outcome = shell(ANALYZER "check harmed.db");
        assert_equal(outcome.status, 1);
        assert_contains(outcome.out, "fail     recording");
    }
}
