// How `analyzer inspect` reaches a running job: through a page of shared memory, which the tracer's
// writer holds as a descriptor. The kernel lets only the job's owner open that, under /proc.
#pragma once

#include <limits.h>
#include <stdint.h>

// A change of layout takes a new name.
#define INSPECTION_NAME "vramtrace-inspection-1"

enum inspection_outcome {
    INSPECTION_SCANNED,
    INSPECTION_NO_PYTHON, // or no framework whose tensors a scan can find
    INSPECTION_GIL_BUSY
};

struct inspection {
    _Atomic uint32_t asked;    // the analyzer adds 1
    _Atomic uint32_t answered; // what `asked` was, once all since then is committed
    _Atomic uint32_t outcome;
    char path[PATH_MAX]; // of the trace
};

#define INSPECTION_GIL_SECONDS 10
