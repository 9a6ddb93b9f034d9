// The Python helper as a guest.
#include "tests/support/job.h"

SCRATCH_SUITE(helper);

#define RUN "\"$BUILD/analyzer\" run -- "

static void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

Test(helper, leaves_the_path_and_the_users_sitecustomize_as_they_were) {
    output_of("mkdir own");
    write_text("own/sitecustomize.py", "print('customized')\n");
    write_text("job.py", "import sys, sitecustomize\nprint(sitecustomize.__file__, sys.path)\n");
    const char *alone = output_of("PYTHONPATH=own python3 job.py");
    assert_contains(alone, "customized");
    cr_assert_str_eq(output_of("PYTHONPATH=own " RUN "python3 job.py"), alone);
}

Test(helper, starts_no_thread_and_leaves_nothing_in_a_job_that_never_compiles) {
    write_text("job.py", "import os\nprint(len(os.listdir('/proc/self/task')))\n");
    struct outcome outcome = shell("mkdir tmp; TMPDIR=\"$PWD/tmp\" " RUN "python3 job.py; ls tmp");
    cr_assert_str_eq(outcome.out, "1\n");
    assert_one_warning(outcome, "left no trace");
}

// What the helper needs of Paddle, and no more.
static void write_framework(const char *cache_class) {
    output_of("mkdir -p paddle/jit/dy2static");
    write_text("paddle/jit/dy2static/program_translator.py", cache_class);
    write_text("job.py",
               "from types import SimpleNamespace as Thing\n"
               "from paddle.jit.dy2static.program_translator import ProgramCache\n"
               "cache = ProgramCache()\n"
               "for i in range(20):\n"
               "    key = Thing(function_spec=Thing(dygraph_function=len), class_instance=None,\n"
               "                input_args_with_spec=[i, 'secret'], input_kwargs_with_spec={})\n"
               "    try:\n"
               "        result = cache._build_once(key)\n"
               "    except (AttributeError, KeyError) as error:\n"
               "        result = type(error).__name__\n"
               "print(result)\n");
}

Test(helper, works_in_each_python_and_keeps_strings_out_of_the_trace) {
    write_framework(
        "class ProgramCache:\n    def _build_once(self, key):\n        return 'built'\n");
    char *pythons = format("%s", output_of("\"$SOURCE/tests/support/pythons\""));
    for (char *python; (python = strsep(&pythons, "\n")) && *python;) {
        struct outcome outcome;
        json_t *root = report_of_run("", format("'%s' job.py", python), &outcome);
        cr_assert(starts_with(outcome.out, "built\n"));
        assert_equal(number_at(root, "compiles.count"), 20);
        assert_equal(shell("grep -c '; secret\\|; .secret' trace.db").status, 1);
    }
}

Test(helper, passes_on_a_compiles_exception_and_does_not_count_it) {
    write_framework(
        "class ProgramCache:\n    def _build_once(self, key):\n        raise KeyError\n");
    struct outcome outcome;
    assert_equal(number_at(report_of_run("", "python3 job.py", &outcome), "compiles.count"), 0);
    cr_assert(starts_with(outcome.out, "KeyError\n"));
}

Test(helper, warns_once_of_a_release_that_it_does_not_know) {
    write_framework("class ProgramCache:\n    pass\n");
    struct outcome outcome = shell(RUN "python3 job.py");
    assert_equal(outcome.status, 0);
    cr_assert(starts_with(outcome.out, "AttributeError\n"));
    assert_contains(outcome.err, "cannot be recorded in this release");
    assert_lacks(strstr(outcome.err, "release") + 1, "cannot be recorded");
}
