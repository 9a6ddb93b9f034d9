#include "tests/support/job.h"

SCRATCH_SUITE(marks);
SCRATCH_SUITE(doctor);

#define ANALYZER "\"$BUILD/analyzer\" "
#define PYTHON_JOB "PYTHONPATH=\"$SOURCE/python\" python3 \"$SCENARIOS/marks.py\""
#define NO_DRIVER "python3 -c 'import ctypes; ctypes.CDLL(\"libcuda.so.1\")'"

static void assert_marks_are_heard(const char *job, const char *scenario) {
    struct outcome alone = shell(format("\"$BUILD/simgpu\" -- env %s && test ! -e trace.db", job));
    assert_equal(alone.status, 0);
    cr_assert_str_eq(alone.out, "done\n");
    json_t *root = report_of("", job);
    assert_verdict(root, "growing", 2);
    assert_finding(root, "retained", scenario, "kept", 8192);
    assert_equal(number_at(root, "steps"), 30);
    assert_equal(number_at(root, "events.ranges"), 90);
    assert_equal(number_at(root, "memory.final_allocated"), 30 * 8192);
    assert_equal(number_at(root, "findings.1.site.line"), marked_line(scenario, "compiled"));
    cr_assert_str_eq(text_at(root, "findings.1.compiles.cause"), "shape");
}

Test(marks, from_c_are_heard_and_do_nothing_untraced) {
    assert_marks_are_heard("\"$PROGRAMS/marks\"", "marks.c");
    output_of(
        "for compile in 'gcc -std=c99 -x c' 'g++ -x c++'; do $compile -Wall -Wextra -pedantic "
        "-Werror -fsyntax-only \"$SOURCE/include/vramtrace.h\" || exit; done");
}

Test(marks, from_python_are_heard_and_do_nothing_untraced) {
    assert_marks_are_heard(PYTHON_JOB, "marks.py");
}

Test(marks, a_notebook_records_itself_and_shows_the_page) {
    write_file("trace.db", "older", 5);
    assert_contains(output_of("\"$BUILD/simgpu\" -- env " PYTHON_JOB " notebook"),
                    "Memory grows 8.0 KiB a step");
    cr_assert_str_eq(output_of("ls trace*.db"), "trace.2.db\ntrace.db\n");
    drive_page("cell cell.html");
}

Test(doctor, says_what_works_and_gives_a_line_that_does) {
    const char *text = output_of("\"$BUILD/simgpu\" --devices 2 -- " ANALYZER
                                 "doctor --python \"$(\"$SOURCE/tools/env\" torch)\" | tee said");
    const char *facts[] = {"with 2 GPUs: Simulated GPU", "libcupti.so.13", "NVML        found",
                           "Frameworks  torch 2."};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        assert_contains(text, facts[i]);
    assert_lacks(text, "Missing");
    output_of("eval \"$(grep export said)\"; \"$BUILD/simgpu\" -- \"$PROGRAMS/leaky\"");
    assert_verdict(report(), "growing", 1);
}

Test(doctor, says_what_will_be_missing_and_why) {
    const char *text = output_of("\"$BUILD/simgpu\" --quirk old-driver --quirk no-nvml -- " ANALYZER
                                 "doctor --python absent");
    assert_contains(text, "older than CUPTI");
    assert_contains(text, "Missing     direct allocations");
    assert_contains(text, "Missing     the context");
    assert_contains(text, "Python      not found");
    if (shell(NO_DRIVER).status)
        assert_contains(output_of(ANALYZER "doctor"), "Driver      not found");
}

Test(doctor, run_says_why_there_is_no_trace) {
    const char *cases[][3] = {{"", "true", "never started CUDA with the tracer"},
                              {"", "false", "ended with status 1 before it used a GPU"},
                              {"", "./ssh node", "ssh does not pass the tracer on"},
                              {"", "python3 -c 'import ctypes; ctypes.CDLL(None).cuInit(0)'",
                               "started CUDA, but never used a GPU"},
                              {"CUDA_VISIBLE_DEVICES=", "true", "CUDA does not start here"}};
    output_of("ln -s /bin/true ssh");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_warning(shell(format("%s \"$BUILD/simgpu\" -- " ANALYZER "run -- %s",
                                        cases[i][0], cases[i][1])),
                           cases[i][2]);
    if (shell(NO_DRIVER).status)
        assert_one_warning(shell(ANALYZER "run -- true"), "no NVIDIA driver");
}
