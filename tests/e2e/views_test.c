// The page, the timelines, Markdown and the live view.
#include "tests/support/job.h"

SCRATCH_SUITE(page);
SCRATCH_SUITE(timeline);
SCRATCH_SUITE(watch);
SCRATCH_SUITE(help);

#define ANALYZER "\"$BUILD/analyzer\" "
#define ODD_NAME "</script><img onerror=alert(1) src=x>\x1b[2J泄漏```"
#define ODD_NAME_SHOWN "</script><img onerror=alert(1) src=x>\\x1b[2J泄漏```"

Test(page, answers_to_zoom_selection_and_search) {
    report_of_run("--capacity 1GiB", with_torch("iou_meter.py leaky"), NULL);
    assert_contains(output_of(ANALYZER "report --html page.html trace.db"), "Memory grows");
    assert_contains(read_file("page.html", NULL), "Redistribution and use in source and binary");
    drive_page("leak page.html");
}

Test(page, shows_unused_memory_phases_and_the_changes_that_fit) {
    record("--capacity 1700MiB", with_torch("advice.py width=1024 batch=1 length=64 resumes=1"));
    output_of(ANALYZER "report --html page.html trace.db");
    drive_page("unused page.html");
}

Test(page, shows_any_name_as_text) {
    output_of("\"$BUILD/odd_names\" '" ODD_NAME "' && " ANALYZER
              "timeline --html page.html trace.db");
    assert_lacks(read_file("page.html", NULL), "<img");
    drive_page("names page.html '" ODD_NAME_SHOWN "'");
}

Test(page, replaces_an_older_page_but_never_a_trace) {
    record("", "\"$PROGRAMS/leaky\"");
    output_of("cp trace.db other.db; echo old >page.html; " ANALYZER
              "report --html page.html trace.db");
    assert_contains(read_file("page.html", NULL), "<!doctype html>");
    assert_one_warning(shell(ANALYZER "report --html other.db trace.db"),
                       "other.db exists already");
    output_of("cmp trace.db other.db");
}

Test(timeline, shows_any_name_as_text_in_every_form) {
    output_of("\"$BUILD/odd_names\" '" ODD_NAME "'");
    const char *forms[] = {"report", "report --markdown", "timeline", "watch --once"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *text = output_of(format("COLUMNS=300 " ANALYZER "%s trace.db", forms[i]));
        assert_contains(text, ODD_NAME_SHOWN);
        assert_lacks(text, "\x1b");
    }
    const char *prose =
        output_of(ANALYZER "report --markdown trace.db | sed '/^```text/,$d; s/```` .* ````//'");
    assert_contains(prose, "&lt;/script&gt;&lt;img");
    assert_lacks(prose, "<");
    assert_contains(output_of(ANALYZER
                              "timeline --svg trace.db | python3 -c 'import sys, xml.etree."
                              "ElementTree as x; print(*x.parse(sys.stdin).getroot().itertext())'"),
                    ODD_NAME_SHOWN);
    cr_assert_str_eq(output_of(ANALYZER "timeline --ascii trace.db | LC_ALL=C tr -d ' -~\\n'"), "");
}

Test(timeline, fits_the_width_and_the_times_that_it_is_given) {
    output_of("\"$BUILD/odd_names\" kernel");
    cr_assert_str_eq(output_of("COLUMNS=47 " ANALYZER "timeline --ascii trace.db | wc -L"), "47\n");
    const char *text = output_of(ANALYZER "timeline --from 10.5 --to 20.5s --width 40 trace.db");
    assert_contains(
        text,
        "    time  10.5 s                  20.5 s\n    step  10                          20\n");
    assert_contains(text, "42.0 MiB │");
    assert_one_warning(shell(ANALYZER "timeline --device 3 trace.db"), "did not use GPU 3");
    assert_one_warning(shell(ANALYZER "timeline --from 1h trace.db"), "past the run's end");
}

Test(timeline, has_colour_only_on_a_terminal_that_wants_it) {
    output_of("\"$BUILD/odd_names\" kernel");
#define ON_TERMINAL "TERM=xterm script -qec '" ANALYZER "timeline trace.db' /dev/null"
    assert_contains(output_of("NO_COLOR= " ON_TERMINAL), "\x1b[38;5;");
    assert_lacks(output_of("NO_COLOR=1 " ON_TERMINAL), "\x1b");
    assert_lacks(output_of(ANALYZER "timeline trace.db"), "\x1b");
}

Test(watch, follows_a_job_until_it_is_killed) {
    const char *text =
        output_of(ANALYZER "watch --interval 100ms trace.db >seen &\n"
                           "watcher=$!; \"$BUILD/simgpu\" -- env CUDA_INJECTION64_PATH=\"$TRACER\" "
                           "\"$PROGRAMS/workload\" wait_for_signal >/dev/null &\n"
                           "until grep -qs 'step 100,.*Top site' seen; do sleep 0.1; done\n" //
                  ANALYZER "report trace.db; kill -KILL $!; wait $!; wait $watcher");
    assert_contains(text, "Memory grows 64.0 KiB a step");
    assert_contains(text, "still running");
    text = output_of("tail -n 1 seen");
    assert_contains(
        text, "step 100, 6.2 MiB allocated: Memory grows 64.0 KiB a step. The card will be full");
    assert_contains(text, format("workload.cu:%d. The job was killed.",
                                 marked_line("workload.cu", "allocate")));
}

Test(watch, waits_for_a_trace_that_is_still_empty) {
    record("", "\"$PROGRAMS/leaky\"");
    assert_contains(
        output_of(": >new.db; " ANALYZER "watch --interval 100ms new.db 2>said &\n"
                  "until test -s said; do sleep 0.1; done; mv trace.db new.db; wait $!"),
        "Memory grows");
}

Test(help, suggests_what_was_meant) {
    const char *cases[][2] = {{"reprot", "Did you mean report?"},
                              {"time", "Did you mean timeline?"},
                              {"report --jsno x", "Did you mean --json?"},
                              {"report -html x y", "-html is not an option. Did you mean --html?"},
                              {"check --max_peak=3 x", "Did you mean --max-peak?"},
                              {"report --verbose x", "See analyzer report --help."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_warning(shell(format(ANALYZER "%s", cases[i][0])), cases[i][1]);
}

Test(help, has_every_command_and_option_in_the_man_page_and_the_completion) {
    const char *man = output_of(ANALYZER "help --man | sed 's/\\\\-/-/g'");
    char *commands = format("%s", output_of(ANALYZER "--help | awk '/^  /{print $1}'"));
    for (char *name; (name = strsep(&commands, "\n")) && *name;) {
        assert_contains(output_of(format(ANALYZER "%s --help", name)),
                        format("example: analyzer %s", name));
        assert_contains(man, format(".SS %s\n", name));
    }
    assert_contains(man, "--max-growth BYTES");
    cr_assert_str_eq(
        output_of("bash -c 'source <(" ANALYZER "help --completion); "
                  "COMP_WORDS=(vramtrace ti); COMP_CWORD=1; _vramtrace; echo $COMPREPLY; "
                  "COMP_WORDS=(vramtrace report --ma); COMP_CWORD=2; _vramtrace; echo $COMPREPLY'"),
        "timeline\n--markdown\n");
}

Test(help, says_on_stderr_that_slow_work_goes_on) {
    skip_if_quick();
    const char *slow = "{ sleep 1.2; yes | head -c 1000000; } | " ANALYZER "report -";
    assert_contains(shell(format("unset VRAMTRACE_PROGRESS; %s", slow)).err, "analyzer: reading\n");
    assert_lacks(shell(slow).err, "analyzer: reading\n");
}

Test(help, calls_the_program_by_the_name_that_it_was_run_by) {
    const char *help = output_of(
        "ln -s \"$BUILD/analyzer\" vramtrace; ./vramtrace --help; ./vramtrace run --help");
    assert_contains(help, "vramtrace run");
    assert_lacks(help, "analyzer");
}
