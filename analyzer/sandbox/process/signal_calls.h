// The system calls that send signals. The job may signal only its own processes.
#pragma once

#include "analyzer/sandbox/base/call.h"

// Ends with a row that has no name.
extern const struct call SIGNAL_CALLS[];

// By one of the job's processes to another.
bool signal_was_sent(int number);
