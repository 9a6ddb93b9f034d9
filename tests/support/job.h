// Runs real programs under the tracer, through the shell, as a user would.
// Commands can use $BUILD, $SOURCE, $SCENARIOS (sources), $PROGRAMS (built) and $TRACER.
#pragma once

#include <jansson.h>

#include "tests/support/checks.h"

struct outcome {
    int status;
    const char *out;
    const char *err;
};

// For a test that takes seconds. One that asks for a framework or another Python is skipped too.
void skip_if_quick(void);
// For the slowest tests, which would take CI past its half hour.
void skip_unless_all(void);

struct outcome shell(const char *command);
// The same, and it must succeed.
const char *output_of(const char *command);

// By injection alone, on the simulated device with these options. `command` may start with
// NAME=value. The device's own counts go to truth.json.
struct outcome record(const char *options, const char *command);

json_t *parse(const char *text);
// With SANITIZED_ANALYZER set, that program must read the trace too.
json_t *report(void);
// Records a job that must succeed in silence, and gives its report.
json_t *report_of(const char *options, const char *command);

// A command for a scenario under PyTorch. It is forked from warm_torch.py, if that is running.
const char *with_torch(const char *script_and_arguments);
// The same in a Python of its own, for a test of how a job starts or ends.
const char *with_cold_torch(const char *script_and_arguments);

// The same under one of tools/env's other frameworks, with NVIDIA's wheels in it on the library
// path. Skips the test if this machine has no Python for that framework.
const char *with_framework(const char *environment, const char *script_and_arguments);

// Under `analyzer run`, on the simulated device with these options. The job must succeed, and the
// tracer must be silent. `outcome`, if not NULL, gets the job's output, and the report as `err`.
json_t *report_of_run(const char *options, const char *command, struct outcome *outcome);

// Runs drive_page.py, which must succeed. Skips the test if this machine has no Chromium.
void drive_page(const char *arguments);

// `path` is like "findings.0.site.line". The value must be there.
json_t *at(json_t *root, const char *path);
int64_t number_at(json_t *root, const char *path);
const char *text_at(json_t *root, const char *path);
const char *dump(json_t *value);

// The line of a scenario that ends in "mark: NAME".
int marked_line(const char *scenario, const char *mark);

void assert_verdict(json_t *report, const char *verdict, size_t findings);
// That the first finding is of this kind, from this marked line.
void assert_site(json_t *report, const char *kind, const char *scenario, const char *mark);
// The same, with the line's text, at this rate.
void assert_finding(json_t *report, const char *kind, const char *scenario, const char *mark,
                    int64_t bytes_per_step);
// That the first finding is a recompile from this marked line, with this count and cause.
void assert_recompile(json_t *report, const char *scenario, const char *mark, int64_t count,
                      const char *cause);
// That `memory` in the report has each figure of the JSON object that a job printed first.
void assert_figures(json_t *report, const char *output);
// That there is one line on stderr, which says this.
void assert_one_warning(struct outcome outcome, const char *words);
