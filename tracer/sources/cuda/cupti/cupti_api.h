// The job's CUPTI, bound at run time so that one binary serves CUDA 11.8 to 13.x.
//
// The files that include this are compiled against each of those versions' headers by the tests,
// and must give the same machine code. What a version lacks goes under `#if CUDA_LEVEL >= ...`.
#pragma once

#include <cupti.h>

#include "schema/error.h"

#ifndef CUDA_LEVEL
#define CUDA_LEVEL CUDA_VERSION
#endif

#define CUPTI_FUNCTIONS(X) \
    X(cuptiGetVersion) \
    X(cuptiGetResultString) \
    X(cuptiGetDeviceId) \
    X(cuptiSubscribe) \
    X(cuptiUnsubscribe) \
    X(cuptiFinalize) \
    X(cuptiEnableCallback) \
    X(cuptiEnableDomain) \
    X(cuptiActivityEnable) \
    X(cuptiActivityDisable) \
    X(cuptiActivitySetAttribute) \
    X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords) \
    X(cuptiActivityFlushAll)

// From 13.3 several tools can subscribe, if all use these. They cannot be mixed with the others.
#if CUDA_LEVEL >= 13030
#define CUPTI_SHARING_FUNCTIONS(X) \
    X(cuptiSubscribe_v2) \
    X(cuptiActivityEnable_v2) \
    X(cuptiActivitySetAttribute_v2) \
    X(cuptiActivityRegisterCallbacks_v2) \
    X(cuptiActivityGetNextRecord_v2) \
    X(cuptiActivityGetNumDroppedRecords_v2)
#else
#define CUPTI_SHARING_FUNCTIONS(X)
#endif

struct cupti_api {
    uint32_t version;
    bool may_share;
    bool is_sharing;
    _Atomic(CUpti_SubscriberHandle) subscriber; // NULL while we have none
#define X(name) typeof(name) *name;
    CUPTI_FUNCTIONS(X)
    CUPTI_SHARING_FUNCTIONS(X)
#undef X
};

extern struct cupti_api cupti;

// Finds a CUPTI that works with this driver, and subscribes to it.
bool cupti_subscribe(CUpti_CallbackFunc callback, bool may_share, struct error *error);
// After another tool's cuptiFinalize.
bool cupti_subscribe_again(struct error *error);
const char *cupti_describe(CUptiResult result);
