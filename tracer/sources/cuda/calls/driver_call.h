// The driver calls that we listen to. Runtime calls and libraries all end in these, so listening
// to the driver alone counts everything once. A handler makes no CUDA call.
#pragma once

#include <stddef.h>

#include "schema/clock.h"
#include "tracer/sources/cuda/cupti/cupti_api.h"

#define CALLBACK_ID_LIMIT 2048

// Whatever gives an address up is taken at entry, and whatever hands one out at exit. Otherwise
// another thread's reuse of the address could be recorded first.
enum call_moment {
    ON_ENTRY,
    ON_SUCCESS,
    ON_SUCCESS_OR_NO_MEMORY,
    ON_SUCCESS_TIMED, // the call's correlationData has the time of its entry
    ON_EXIT
};

struct driver_call {
    CUpti_CallbackId id;
    enum call_moment moment;
    void (*handle)(const CUpti_CallbackData *call);
};

// A list has rows X(function, moment, statement), in which `call` is the callback's data and `p`
// its parameters. DEFINE_HANDLER and HANDLER_ROW are the two X's that turn it into a table.
#define DEFINE_HANDLER(function, moment, statement) \
    static void on_##function(const CUpti_CallbackData *call) { \
        const function##_params *p = call->functionParams; \
        statement; \
    }
#define HANDLER_ROW(function, moment, statement) \
    {CUPTI_DRIVER_TRACE_CBID_##function, moment, on_##function},

// Two rows: a call that takes a stream, and its twin for per-thread default streams.
#define BOTH_SPELLINGS(X, function, statement) \
    X(function, ON_SUCCESS, statement) \
    X(function##_ptsz, ON_SUCCESS, statement)

// Each ends with a row that has no handler.
extern const struct driver_call MEMORY_CALLS[];
extern const struct driver_call LOCATION_CALLS[];
extern const struct driver_call LAUNCH_CALLS[];
extern const struct driver_call STEP_CALLS[]; // a few in a step, and wanted at every level
extern const struct driver_call TRANSFER_CALLS[];
extern const struct driver_call OBJECT_CALLS[];
extern const struct driver_call GRAPH_CALLS[];
extern const struct driver_call MODULE_CALLS[];

static inline CUresult call_result(const CUpti_CallbackData *call) {
    return call->functionReturnValue ? *(CUresult *)call->functionReturnValue : CUDA_ERROR_UNKNOWN;
}

static inline uint64_t call_duration_ns(const CUpti_CallbackData *call) {
    return call->correlationData ? clock_now() - *call->correlationData : 0;
}
