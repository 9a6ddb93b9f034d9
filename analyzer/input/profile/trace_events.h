// Streams the objects of a Chrome trace as PyTorch's profiler writes it: those of `traceEvents` and
// of `deviceProperties`, each with the few members that we read.
#pragma once

#include "analyzer/input/files/stream.h"

#define MAX_MEMBER_BYTES (16 << 10)

// X(NAME, key). Those of `args` are taken as the event's own.
#define TRACE_MEMBERS(X) \
    X(PHASE, "ph") \
    X(CATEGORY, "cat") \
    X(NAME, "name") \
    X(THREAD, "tid") \
    X(TIME, "ts") \
    X(DURATION, "dur") \
    X(DEVICE, "device") \
    X(STREAM, "stream") \
    X(CORRELATION, "correlation") \
    X(COPIED, "bytes") \
    X(BYTES, "Bytes") \
    X(ADDRESS, "Addr") \
    X(DEVICE_ID, "Device Id") \
    X(DEVICE_TYPE, "Device Type") \
    X(ALLOCATED, "Total Allocated") \
    X(RESERVED, "Total Reserved") \
    X(CALL_STACK, "Call stack") \
    X(ID, "id") \
    X(CAPACITY, "totalGlobalMem")

enum trace_member {
#define X(NAME, key) MEMBER_##NAME,
    TRACE_MEMBERS(X)
#undef X
    MEMBER_LIMIT
};

// Each as its text, which is empty if the object does not have it.
struct trace_object {
    bool is_device;
    char members[MEMBER_LIMIT][MAX_MEMBER_BYTES];
};

struct json_damage {
    uint64_t broken_objects;
    bool is_cut;
};

// An object that is not valid JSON is passed over. The error has no path in it.
bool trace_events_scan(struct stream *stream,
                       void (*visit)(void *context, const struct trace_object *object),
                       void *context, struct json_damage *damage, struct error *error);
