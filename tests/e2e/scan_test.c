// The holder scan's promise: the job cannot tell that it ran.
#include "tests/support/job.h"

SCRATCH_SUITE(scan);

#define FORCED "env VRAMTRACE_SCAN_EVERY_MS=2 "

#define FOR_EACH_PYTHON(python) \
    for (char *python##s = format("%s", output_of("\"$SOURCE/tests/support/pythons\"")), *python; \
         (python = strsep(&python##s, "\n")) && *python;)

static const char *stand_in(const char *python, const char *script) {
    return format("'%s' \"$SCENARIOS\"/stand_in/%s", python, script);
}

static long count_scans(const char *trace) {
    return strtol(output_of(format("\"$BUILD/analyzer\" sql %s \"SELECT count(*) FROM events WHERE "
                                   "kind = 'look'\" | tail -1",
                                   trace)),
                  NULL, 10);
}

Test(scan, finds_the_holder_in_each_python_and_leaves_the_job_as_it_was) {
    const char *cases[][2] = {
        {"attribute", "wary.items[…] in work()"},
        {"closure", "gather → closure → kept[…], from work()"},
        {"generator", "generator → receiver()'s received[…], from work()"},
        {"exception", "errors[…] → traceback → raiser()'s array, from work()"},
        {"garbage", "uncollected garbage → Wary.items[…]"},
    };
    cr_assert_str_neq(output_of("\"$SOURCE/tests/support/pythons\""), "");
    FOR_EACH_PYTHON (python) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct outcome outcome;
            json_t *root =
                report_of_run("", stand_in(python, format("leaks.py %s", cases[i][0])), &outcome);
            const char *holder = text_at(root, "findings.0.holder");
            cr_assert_str_eq(holder, cases[i][1], "%s gives %s", python, holder);
            assert_contains(outcome.out, format("alive 200, touched [], collecting %s\n",
                                                strcmp(cases[i][0], "garbage") ? "True" : "False"));
        }
    }
}

Test(scan, is_for_holders_only_where_that_is_asked) {
    const char *job = stand_in("python3", "leaks.py attribute");
    cr_assert(json_is_null(at(report_of("", job), "findings.0.holder")));
    json_t *root = report_of("", format("VRAMTRACE_HOLDERS=1 %s", job));
    assert_contains(text_at(root, "findings.0.holder"), "wary.items");
}

static void assert_unobserved(const char *job) {
    const char *alone = output_of(format("\"$BUILD/simgpu\" -- %s", job));
    assert_lacks(alone, " raised ");
    struct outcome traced;
    report_of_run("", format(FORCED "%s", job), &traced);
    cr_assert(starts_with(traced.out, alone), "%s\nalone:\n%s\ntraced:\n%s", job, alone,
              traced.out);
    cr_assert_geq(count_scans("trace.db"), 10);
}

Test(scan, changes_nothing_that_a_program_can_see_in_each_python) {
    int seed = 0;
    FOR_EACH_PYTHON (python)
        for (int i = 0; i < 2; i++)
            assert_unobserved(stand_in(python, format("unobserved.py cupy %d", ++seed)));
}

Test(scan, changes_nothing_that_a_pytorch_program_can_see) {
    for (int seed = 1; seed <= 2; seed++)
        assert_unobserved(format("env VRAMTRACE_SCAN_EVERY_MS=20 %s",
                                 with_torch(format("stand_in/unobserved.py torch %d", seed))));
}

// They mostly sleep, so all four run at once.
Test(scan, passes_cpythons_own_tests_of_what_it_could_disturb) {
    skip_unless_all();
    if (shell("python3 -c 'import test.test_gc'").status)
        cr_skip_test("this python3 has no test package");
    const char *modules[] = {"test_gc", "test_threading", "test_signal", "test_weakref"};
    const char *script = "";
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        script = format("%s\"$BUILD/simgpu\" -- \"$BUILD/analyzer\" run -o %s.db -- env "
                        "VRAMTRACE_SCAN_EVERY_MS=5 %s >%s.log 2>&1 & ",
                        script, modules[i],
                        stand_in("python3", format("cpython_suite.py %s", modules[i])), modules[i]);
    output_of(format("%s wait", script));
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        assert_contains(read_file(format("%s.log", modules[i]), NULL), "harmed: []");
        cr_assert_geq(count_scans(format("%s.db", modules[i])), 20);
    }
}

// The compile hooks do run Python in the job, and a handler can run inside them.
Test(scan, or_any_hook_passes_on_what_a_signal_handler_raises) {
    static const char JOB[] =
        "import signal\n"
        "from _vramtrace import guest\n"
        "def ring(*arguments):\n    raise TimeoutError\n"
        "signal.signal(signal.SIGUSR1, ring)\n"
        "try:\n    guest.attempt('it', lambda: signal.raise_signal(signal.SIGUSR1))\n"
        "except TimeoutError:\n    print('caught')\n";
    write_file("job.py", JOB, strlen(JOB));
    assert_contains(shell("\"$BUILD/analyzer\" run -- python3 job.py").out, "caught\n");
}
