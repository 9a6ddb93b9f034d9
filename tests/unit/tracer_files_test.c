#include <unistd.h>

#include "schema/file_names.h"
#include "tests/support/checks.h"
#include "tracer/stacks/source_line.h"

SCRATCH_SUITE(tracer_files);

Test(tracer_files, expands_the_output_pattern) {
    char path[32];
    setenv("RANK", "3", true);
    cr_assert(file_name_expand("%r/%p-100%%-%x%", path, sizeof path));
    cr_assert_str_eq(path, format("3/%d-100%%-%%x%%", getpid()));
    cr_assert(!file_name_expand("a name of more than thirty-two bytes", path, sizeof path));
}

static struct source_line read_line(const char *text, uint32_t line) {
    write_file("job.py", text, strlen(text));
    return source_line_read("job.py", line);
}

Test(tracer_files, reads_a_source_line_however_the_file_was_saved) {
    const char *files[] = {"x = f()\n", "\xef\xbb\xbfx = f()\r\ny\r\n", "x = f()"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct source_line source = read_line(files[i], 1);
        cr_assert_str_eq(source.text, "x = f()");
    }
    assert_equal(read_line("x = f()\n", 2).text[0], 0);
    assert_equal(source_line_read("/dev/zero", 1).text[0], 0);
}
