#include "tests/support/job.h"

#include <sys/stat.h>
#include <sys/wait.h>

#define NO_PYTHON 3 // from tools/env

void skip_if_quick(void) {
    if (getenv("QUICK_TESTS"))
        cr_skip_test("left to the whole of tools/test");
}

struct outcome shell(const char *command) {
    if (strstr(command, "tools/env") || strstr(command, "support/pythons"))
        skip_if_quick();
    setenv("BUILD", BUILD_FOLDER, true);
    setenv("SOURCE", SOURCE_FOLDER, true);
    setenv("SCENARIOS", SOURCE_FOLDER "/tests/scenarios", true);
    setenv("PROGRAMS", BUILD_FOLDER "/scenarios", true);
    setenv("TRACER", BUILD_FOLDER "/libtracer.so", true);
    // The frameworks are installed with no bytecode, and take far longer to import without it.
    unsetenv("PYTHONDONTWRITEBYTECODE");
    setenv("PYTHONPYCACHEPREFIX", BUILD_FOLDER "/pycache", true);
    // Its lines come by the clock, in the middle of a job's own.
    setenv("VRAMTRACE_PROGRESS", "0", true);
    int status = system(format("{ %s\n} >stdout 2>stderr </dev/null", command));
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            read_file("stdout", NULL), read_file("stderr", NULL)};
}

const char *output_of(const char *command) {
    struct outcome outcome = shell(command);
    cr_assert_eq(outcome.status, 0, "%s\n%s%s", command, outcome.out, outcome.err);
    return outcome.out;
}

struct outcome record(const char *options, const char *command) {
    return shell(format("rm -f trace.db; \"$BUILD/simgpu\" --truth truth.json %s -- "
                        "env CUDA_INJECTION64_PATH=\"$TRACER\" %s",
                        options, command));
}

json_t *parse(const char *text) {
    json_t *root = json_loads(text, 0, NULL);
    cr_assert(root, "not JSON:\n%s", text);
    return root;
}

// A trace of megabytes would take minutes there.
static void read_under_sanitizers(void) {
    struct stat status;
    if (getenv("SANITIZED_ANALYZER") && stat("trace.db", &status) == 0 &&
        (uint64_t)status.st_size < MIB)
        output_of("\"$SANITIZED_ANALYZER\" report --html - trace.db >/dev/null");
}

json_t *report(void) {
    read_under_sanitizers();
    return parse(output_of("\"$BUILD/analyzer\" report --json trace.db"));
}

json_t *report_of(const char *options, const char *command) {
    struct outcome outcome = record(options, command);
    cr_assert_eq(outcome.status, 0, "%s\n" SHOWN, command, outcome.err);
    assert_lacks(outcome.err, "vramtrace:");
    return report();
}

#define TORCH_PYTHON "\"${VRAMTRACE_TORCH:-$(\"$SOURCE/tools/env\" torch)}\" "

const char *with_torch(const char *script_and_arguments) {
    return format(TORCH_PYTHON "-I -S \"$SOURCE/tests/support/warm_torch.py\" \"$SCENARIOS\"/%s",
                  script_and_arguments);
}

const char *with_cold_torch(const char *script_and_arguments) {
    return format(TORCH_PYTHON "\"$SCENARIOS\"/%s", script_and_arguments);
}

void skip_unless_all(void) {
    if (!getenv("ALL_TESTS"))
        cr_skip_test("only under tools/test --all");
}

const char *with_framework(const char *environment, const char *script_and_arguments) {
    // An old release's environment has its number in its name.
    if (strchr(environment, '.'))
        skip_unless_all();
    struct outcome found = shell(format("\"$SOURCE/tools/env\" %s", environment));
    if (found.status == NO_PYTHON)
        cr_skip_test("%s", found.err);
    cr_assert_eq(found.status, 0, "%s", found.err);
    const char *python = format("%.*s", (int)strcspn(found.out, "\n"), found.out);
    return format(
        "env LD_LIBRARY_PATH=\"$BUILD/sim$('%s' \"$SOURCE/tests/support/cuda_wheels.py\")\" "
        "CUPY_CACHE_DIR=cache '%s' \"$SCENARIOS\"/%s",
        python, python, script_and_arguments);
}

json_t *report_of_run(const char *options, const char *command, struct outcome *outcome) {
    struct outcome run = shell(format(
        "rm -f trace.db; \"$BUILD/simgpu\" %s -- \"$BUILD/analyzer\" run -- %s", options, command));
    cr_assert_eq(run.status, 0, "%s\n" SHOWN, command, run.err);
    assert_lacks(run.err, "vramtrace:");
    if (outcome)
        *outcome = run;
    return report();
}

void drive_page(const char *arguments) {
    if (shell("command -v chromium && command -v chromedriver").status)
        cr_skip_test("there is no chromium, or no chromedriver");
    output_of(
        format("\"$(\"$SOURCE/tools/env\" browser)\" \"$SOURCE/tests/support/drive_page.py\" %s",
               arguments));
}

const char *dump(json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(1) | JSON_ENCODE_ANY);
    return format("%s", text);
}

json_t *at(json_t *root, const char *path) {
    json_t *value = root;
    for (char *rest = format("%s", path), *key; (key = strsep(&rest, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_get(value, key);
    cr_assert(value, "no %s in %s", path, dump(root));
    return value;
}

int64_t number_at(json_t *root, const char *path) {
    cr_assert(json_is_integer(at(root, path)), "%s is no integer in %s", path, dump(root));
    return json_integer_value(at(root, path));
}

const char *text_at(json_t *root, const char *path) {
    cr_assert(json_is_string(at(root, path)), "%s is no string in %s", path, dump(root));
    return json_string_value(at(root, path));
}

int marked_line(const char *scenario, const char *mark) {
    const char *text = read_file(format(SOURCE_FOLDER "/tests/scenarios/%s", scenario), NULL);
    const char *found = strstr(text, format("mark: %s\n", mark));
    cr_assert(found, "%s has no mark %s", scenario, mark);
    int line = 1;
    for (; text < found; text++)
        line += *text == '\n';
    return line;
}

void assert_verdict(json_t *root, const char *verdict, size_t findings) {
    cr_assert(strcmp(text_at(root, "verdict"), verdict) == 0 &&
                  json_array_size(at(root, "findings")) == findings,
              "not %s with %zu findings: %s\n%s\n%s", verdict, findings, dump(at(root, "findings")),
              dump(at(root, "notices")), text_at(root, "summary"));
}

void assert_site(json_t *root, const char *kind, const char *scenario, const char *mark) {
    cr_assert_str_eq(text_at(root, "findings.0.kind"), kind);
    cr_assert_str_eq(basename(text_at(root, "findings.0.site.file")), scenario);
    assert_equal(number_at(root, "findings.0.site.line"), marked_line(scenario, mark));
}

void assert_finding(json_t *root, const char *kind, const char *scenario, const char *mark,
                    int64_t bytes_per_step) {
    assert_site(root, kind, scenario, mark);
    assert_contains(text_at(root, "findings.0.site.source"), mark);
    if (bytes_per_step)
        assert_equal(number_at(root, "findings.0.bytes_per_step"), bytes_per_step);
}

void assert_recompile(json_t *root, const char *scenario, const char *mark, int64_t count,
                      const char *cause) {
    assert_finding(root, "recompile", scenario, mark, 0);
    assert_equal(number_at(root, "findings.0.compiles.count"), count);
    cr_assert_str_eq(text_at(root, "findings.0.compiles.cause"), cause);
}

void assert_figures(json_t *root, const char *output) {
    json_t *figures = json_loads(strchr(output, '{') ?: "", JSON_DISABLE_EOF_CHECK, NULL);
    cr_assert(json_object_size(figures), "no figures in:\n%s", output);
    const char *key;
    json_t *value;
    json_object_foreach(figures, key, value)
        assert_equal_at(key, number_at(at(root, "memory"), key), json_integer_value(value));
}

void assert_one_warning(struct outcome outcome, const char *words) {
    assert_contains(outcome.err, words);
    cr_assert(strchr(outcome.err, '\n') == outcome.err + strlen(outcome.err) - 1,
              "not one line:\n%s", outcome.err);
}
