// The system calls on files, each turned from the job's view to the real one.
#pragma once

#include "analyzer/sandbox/base/call.h"

// Ends with a row that has no name.
extern const struct call FILE_CALLS[];
// The devices that the job may open: files, and folders of them. Ends with NULL.
extern const char *const HARMLESS_DEVICES[];
