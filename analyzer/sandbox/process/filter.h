// The seccomp filter: which system calls stop for us, and which are refused outright.
#pragma once

#include "analyzer/sandbox/base/call.h"

// Before the job is forked. The table ends with a row that has no name.
void filter_add(const struct call *calls);
// In the job. 0, or a negative errno.
int filter_load(void);
// NULL if that call does not stop.
const struct call *filter_find(long number);
