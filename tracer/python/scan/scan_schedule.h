// When holder scans run, and on which thread. A function's variables are gone by the exit, so they
// run while the job does: ever more seldom, and only while the job's memory is rising.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// With the recording, in a job that has a Python.
void scan_schedule_start(void);

// A framework is there whose tensors a scan can find.
void scan_schedule_enable(void);

// A block came or went: by its bytes, or by 1 where a free does not give them.
void scan_schedule_follow(int64_t change);

// As soon as the GIL can be had, as after a failure.
void scan_schedule_ask(void);

// The same for holders, whatever the settings and the time spent. False if no scan can run.
bool scan_schedule_demand(void);
// Until that scan is over.
bool scan_schedule_is_demanded(void);

// With the GIL, as the interpreter exits.
void scan_schedule_run_last(void);
