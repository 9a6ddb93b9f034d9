// The events of a trace, stated once for the tracer, the codec and the analyzer.
// The numbers of kinds, fields and origins are part of the file format: add, never renumber.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/engines.h"

// X(member, NAME), in the order of their numbers.
#define EVENT_FIELDS(X) \
    X(time_ns, TIME_NS)               /* since the start of the run, on the monotonic clock */ \
    X(thread, THREAD)                 /* the kernel's thread id */ \
    X(stack, STACK)                   /* a row of `stacks` */ \
    X(device, DEVICE)                 /* a row of `devices` */ \
    X(context, CONTEXT)               /* the CUDA context that owns a block or an object */ \
    X(origin, ORIGIN)                 /* enum origin */ \
    X(segment, SEGMENT)               /* enum segment_owner */ \
    X(address, ADDRESS)               /* the handle, for arrays and virtual memory */ \
    X(source, SOURCE)                 /* what a copy reads, or an executable graph's template */ \
    X(bytes, BYTES)                   /* a size; in a sample, the bytes in use */ \
    X(reserved_bytes, RESERVED_BYTES) /* held by a pool, or by the driver for itself */ \
    X(free_bytes, FREE_BYTES)         /* free on the whole device */ \
    X(handle, HANDLE)                 /* of virtual memory, a pool, an object or a range */ \
    X(stream, STREAM)                 /* the handle; in a kernel time, CUPTI's stream id */ \
    X(name, NAME)                     /* a row of `strings` */ \
    X(correlation, CORRELATION)       /* ties a launch to its kernel time; wraps at 2^32 */ \
    X(start_ns, START_NS)             /* when something that is reported late happened */ \
    X(duration_ns, DURATION_NS)       /* with start_ns, 0 if the device gave no times */ \
    X(object, OBJECT)                 /* enum object_type */ \
    X(pid, PID)                       /* as NVML gives it: the host's, inside a container */ \
    X(count, COUNT)                   /* of records lost, lines of a log, or a compile's graphs */ \
    X(engine, ENGINE)                 /* enum engine */ \
    X(outcome, OUTCOME)               /* enum compile_outcome */ \
    X(signature, SIGNATURE)           /* a row of `strings`: a compile's arguments, a scope */ \
    X(reason, REASON)                 /* a row of `strings`: the engine's own words for why */ \
    X(instance, INSTANCE)             /* a layer; of what was compiled, higher if newer */ \
    X(host_bytes, HOST_BYTES)         /* the process's resident memory */ \
    X(spare_bytes, SPARE_BYTES)       /* of a pool's block, beyond what was asked for */ \
    X(own_bytes, OWN_BYTES)           /* this process's part of a reading, or BYTES_UNKNOWN */ \
    X(charge, CHARGE)                 /* enum charge */ \
    X(role, ROLE)                     /* enum role */ \
    X(hold, HOLD)                     /* a set of enum hold */

enum event_field {
#define X(member, NAME) FIELD_##NAME,
    EVENT_FIELDS(X)
#undef X
    FIELD_LIMIT
};

_Static_assert(FIELD_LIMIT <= 32, "a set of fields has 32 bits");

#define HAS(NAME) (1U << FIELD_##NAME)
#define HAS_CALLER (HAS(THREAD) | HAS(STACK))
#define STRING_FIELDS (HAS(NAME) | HAS(SIGNATURE) | HAS(REASON))

// X(NAME, fields), numbered from 0. Every kind also has time_ns.
#define EVENT_KINDS(X) \
    X(ALLOC, HAS_CALLER | HAS(DEVICE) | HAS(CONTEXT) | HAS(ORIGIN) | HAS(SEGMENT) | HAS(ADDRESS) | \
                 HAS(BYTES) | HAS(STREAM) | HAS(INSTANCE) | HAS(SPARE_BYTES)) \
    X(FREE, HAS_CALLER | HAS(ORIGIN) | HAS(ADDRESS) | HAS(STREAM)) \
    X(FAILURE, HAS_CALLER | HAS(DEVICE) | HAS(ORIGIN) | HAS(SEGMENT) | HAS(BYTES) | HAS(STREAM)) \
    X(MAP, HAS(ADDRESS) | HAS(BYTES) | HAS(HANDLE)) \
    X(UNMAP, HAS(ADDRESS) | HAS(BYTES)) \
    X(RETAIN, HAS(ADDRESS) | HAS(HANDLE)) \
    X(LAUNCH, HAS_CALLER | HAS(DEVICE) | HAS(STREAM) | HAS(NAME) | HAS(CORRELATION)) \
    X(GRAPH_LAUNCH, HAS_CALLER | HAS(STREAM) | HAS(HANDLE) | HAS(CORRELATION)) \
    X(COPY, HAS_CALLER | HAS(STREAM) | HAS(ADDRESS) | HAS(SOURCE) | HAS(BYTES)) \
    X(MEMSET, HAS_CALLER | HAS(STREAM) | HAS(ADDRESS) | HAS(BYTES)) \
    X(SYNCHRONIZE, HAS(THREAD)) \
    X(KERNEL_TIME, \
      HAS(DEVICE) | HAS(STREAM) | HAS(NAME) | HAS(CORRELATION) | HAS(START_NS) | HAS(DURATION_NS)) \
    X(POOL_TOTALS, HAS(DEVICE) | HAS(BYTES) | HAS(RESERVED_BYTES)) \
    X(POOL_SIZE, HAS(DEVICE) | HAS(HANDLE) | HAS(RESERVED_BYTES) | HAS(START_NS)) \
    X(DEVICE_SAMPLE, HAS(DEVICE) | HAS(BYTES) | HAS(RESERVED_BYTES) | HAS(FREE_BYTES)) \
    X(PROCESS_SAMPLE, HAS(DEVICE) | HAS(PID) | HAS(BYTES)) \
    X(RANGE_BEGIN, HAS(THREAD) | HAS(NAME) | HAS(HANDLE)) \
    X(RANGE_END, HAS(THREAD) | HAS(HANDLE)) \
    X(MARK, HAS(THREAD) | HAS(NAME)) \
    X(OBJECT_CREATE, HAS_CALLER | HAS(DEVICE) | HAS(CONTEXT) | HAS(OBJECT) | HAS(HANDLE)) \
    X(OBJECT_DESTROY, HAS_CALLER | HAS(OBJECT) | HAS(HANDLE)) \
    X(GAP, HAS(NAME) | HAS(COUNT)) \
    X(TIMES_LOST, HAS(COUNT)) \
    X(TEARDOWN, 0) \
    X(COMPILE_BEGIN, HAS_CALLER | HAS(ENGINE)) /* only where a compile can hold other events */ \
    X(COMPILE, HAS_CALLER | HAS(DEVICE) | HAS(ENGINE) | HAS(OUTCOME) | HAS(NAME) | \
                   HAS(SIGNATURE) | HAS(REASON) | HAS(INSTANCE) | HAS(HANDLE) | HAS(SOURCE) | \
                   HAS(COUNT) | HAS(DURATION_NS) | HAS(HOST_BYTES)) \
    X(JIT_TIME, HAS(DURATION_NS)) /* a compile inside the driver, reported late */ \
    X(CAPTURE_BEGIN, HAS_CALLER | HAS(STREAM)) \
    X(CAPTURE_END, HAS(THREAD) | HAS(STREAM) | HAS(SOURCE)) \
    X(GRAPH_MEMORY, HAS_CALLER | HAS(DEVICE) | HAS(SOURCE) | HAS(ADDRESS) | HAS(BYTES)) \
    X(GRAPH_UPDATE, HAS(HANDLE) | HAS(SOURCE)) \
    X(GRAPH_DESTROY, HAS_CALLER | HAS(HANDLE) | HAS(SOURCE)) /* one of the two */ \
    X(POOL_HEAP, HAS(ADDRESS) | HAS(BYTES)) /* a pool owns this range, and it is empty */ \
    X(POOL_SAMPLE, HAS(DEVICE) | HAS(BYTES)) \
    X(HOST_SAMPLE, HAS(HOST_BYTES)) \
    X(SCRIPT_END, 0) \
    X(LOG_LINES, HAS(THREAD) | HAS(COUNT)) /* a job's own output, as a sign of its progress */ \
    X(READING, /* of NVML, while no call that takes or frees memory was under way */ \
      HAS(DEVICE) | HAS(CHARGE) | HAS(BYTES) | HAS(OWN_BYTES) | HAS(RESERVED_BYTES) | \
          HAS(FREE_BYTES)) \
    X(LOOK, \
      HAS(COUNT)) /* at Python's objects, which gives the next three; 1 if it was cut short */ \
    X(LAYER, /* an nn.Module: its parent as source; a count of 1 if it is only a list of others */ \
      HAS(INSTANCE) | HAS(SOURCE) | HAS(NAME) | HAS(COUNT)) \
    X(TENSOR, /* the name is its holder's path; a layer with no role only shares it */ \
      HAS(ADDRESS) | HAS(ROLE) | HAS(INSTANCE) | HAS(NAME) | HAS(SIGNATURE) | HAS(HOLD)) \
    X(AUTOGRAD_GRAPH, HAS(NAME) | HAS(SIGNATURE) | HAS(HOLD) | HAS(COUNT)) /* of nodes */ \
    X(PRESENT, /* a block that is older than the recording */ \
      HAS(STACK) | HAS(DEVICE) | HAS(ORIGIN) | HAS(SEGMENT) | HAS(ADDRESS) | HAS(BYTES) | \
          HAS(STREAM) | HAS(SPARE_BYTES)) \
    X(DEVICE_FREE, HAS(DEVICE) | HAS(FREE_BYTES)) /* where the card's size is not known */ \
    X(FOLD_BEGIN, 0) /* from here to the fold's end, most events were left out */ \
    X(FOLD_END, 0) \
    X(FOLD_SKIP, HAS_CALLER | HAS(COUNT)) /* work left out here, and where the last of it was */ \
    X(FOLD_SITE, /* events left out of the fold: their kind as handle, their blocks' floor as \
                    bytes */ \
      HAS(STACK) | HAS(DEVICE) | HAS(ORIGIN) | HAS(SEGMENT) | HAS(NAME) | HAS(HANDLE) | \
          HAS(COUNT) | HAS(BYTES)) \
    X(GRAPH_COPY, HAS(HANDLE) | HAS(SOURCE)) /* gains the source's nodes, as a clone or a parent \
                                              */

enum event_kind {
#define X(NAME, fields) EVENT_##NAME,
    EVENT_KINDS(X)
#undef X
    EVENT_KIND_LIMIT
};

// Where a block came from.
enum origin {
    ORIGIN_PLAIN,
    ORIGIN_PITCHED,
    ORIGIN_MANAGED,
    ORIGIN_PINNED, // host memory
    ORIGIN_ARRAY,
    ORIGIN_STREAM_ORDERED,
    ORIGIN_VIRTUAL,      // cuMemCreate: alive until both released and unmapped
    ORIGIN_VIRTUAL_HOST, // the same, in host memory
    ORIGIN_IMPORTED,     // another process's memory, opened here
    ORIGIN_POOL,         // inside one of PyTorch's segments
    ORIGIN_OTHER_POOL,   // inside another pool's
    ORIGIN_LIMIT
};

// Which pool asked the driver for a block. PyTorch's is apart, since its totals check our books.
enum segment_owner {
    SEGMENT_NONE,
    SEGMENT_TORCH,
    SEGMENT_OTHER
};

// Things that hold device memory without an allocation that says how much.
enum object_type {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_MODULE,
    OBJECT_LIMIT
};

// What a reading's change since the last one, beyond the blocks that came and went, is put down to.
enum charge {
    CHARGE_UNEXPLAINED,
    CHARGE_CONTEXT, // with its streams
    CHARGE_LIBRARIES,
    CHARGE_GRAPHS,
    CHARGE_MODULES,
    CHARGE_LATER, // a reading by the clock: the next of any other kind decides
    CHARGE_LIMIT
};

// What a tensor is for.
enum role {
    ROLE_OTHER,
    ROLE_PARAMETER,
    ROLE_FROZEN, // a buffer, or a parameter that takes no gradient
    ROLE_GRADIENT,
    ROLE_OPTIMIZER_STATE,
    ROLE_WORKSPACE, // lent to a library
    ROLE_ACTIVATION,
    ROLE_TEMPORARY,
    ROLE_LIMIT
};

// What the path from a variable to a tensor passes through.
enum hold {
    HOLD_GRAPH = 1,
    HOLD_HOOK = 2,
    HOLD_TRACEBACK = 4,
    HOLD_CACHE = 8,
    HOLD_GARBAGE = 16,
    HOLD_NATIVE = 32
};

// The most addresses that one launch keeps: all that fit in 4 KiB of arguments.
#define EVENT_MAX_ADDRESSES 512

// In a process sample or a reading, the bytes that NVML could not give.
#define BYTES_UNKNOWN UINT64_MAX

struct event {
    enum event_kind kind;
    // For a launch: the words in its arguments that could be device addresses.
    uint32_t address_count;
    const uint64_t *addresses;
    union {
        struct {
#define X(member, NAME) uint64_t member;
            EVENT_FIELDS(X)
#undef X
        };
        uint64_t field[FIELD_LIMIT];
    };
};

// The fields that events of this kind have, as a set of bits.
static inline uint32_t event_fields(enum event_kind kind) {
    static const uint32_t FIELDS[] = {
#define X(NAME, fields) HAS(TIME_NS) | (fields),
        EVENT_KINDS(X)
#undef X
    };
    return FIELDS[kind];
}

// The job asked the device for something new. Samples and late records are not work, since they
// come when they please.
static inline bool is_work(const struct event *event) {
    return event->kind == EVENT_LAUNCH || event->kind == EVENT_GRAPH_LAUNCH ||
           event->kind == EVENT_COPY || event->kind == EVENT_MEMSET ||
           event->kind == EVENT_FAILURE || event->kind == EVENT_OBJECT_CREATE ||
           (event->kind == EVENT_ALLOC && !event->segment);
}

// How many pieces of work an event stands for.
static inline uint64_t work_in(const struct event *event) {
    return event->kind == EVENT_FOLD_SKIP ? event->count : is_work(event);
}

// Removes the lowest field from a set that is not empty, and returns it.
static inline unsigned take_field(uint32_t *fields) {
    unsigned field = (unsigned)__builtin_ctz(*fields);
    *fields &= *fields - 1;
    return field;
}
