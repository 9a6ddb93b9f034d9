// The events of a trace, stated once for the tracer, the codec and the analyzer.
// The numbers of kinds, fields and origins are part of the file format: add, never renumber.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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
    X(engine, ENGINE)                 /* enum compile_engine */ \
    X(outcome, OUTCOME)               /* enum compile_outcome */ \
    X(signature, SIGNATURE)           /* a row of `strings`: a compile's arguments, a scope */ \
    X(reason, REASON)                 /* a row of `strings`: the engine's own words for why */ \
    X(instance, INSTANCE)             /* a layer; of what was compiled, higher if newer */ \
    X(host_bytes, HOST_BYTES)         /* the process's resident memory */ \
    X(spare_bytes, SPARE_BYTES)       /* of a pool's block, beyond what was asked for */ \
    X(own_bytes, OWN_BYTES)           /* this process's part of a reading, or BYTES_UNKNOWN */ \
    X(charge, CHARGE)                 /* enum charge */ \
    X(role, ROLE)                     /* enum role */ \
    X(hold, HOLD)                     /* a set of enum hold */ \
    X(pool, POOL)                     /* a pool's id; 0 if the origin is all that is known */ \
    X(pool_kind, POOL_KIND)           /* enum pool_kind */ \
    X(location, LOCATION)             /* enum location */ \
    X(element_bytes, ELEMENT_BYTES)   /* no longer written */ \
    X(columns, COLUMNS)               /* likewise */ \
    X(traits, TRAITS)                 /* a set of enum trait */

enum event_field {
#define X(member, NAME) FIELD_##NAME,
    EVENT_FIELDS(X)
#undef X
    FIELD_LIMIT
};

#define CALLER_FIELDS FIELD_THREAD, FIELD_STACK

static const uint8_t STRING_FIELDS[] = {FIELD_NAME, FIELD_SIGNATURE, FIELD_REASON};

// X(NAME, fields...), numbered from 0. Every kind also has time_ns.
#define EVENT_KINDS(X) \
    X(ALLOC, CALLER_FIELDS, FIELD_DEVICE, FIELD_CONTEXT, FIELD_ORIGIN, FIELD_SEGMENT, \
      FIELD_ADDRESS, FIELD_BYTES, FIELD_STREAM, FIELD_INSTANCE, FIELD_SPARE_BYTES, FIELD_POOL, \
      FIELD_SIGNATURE) /* a tensor's type and shape, as "float32[32,512]" */ \
    X(FREE, CALLER_FIELDS, FIELD_ORIGIN, FIELD_ADDRESS, FIELD_STREAM) \
    X(FAILURE, CALLER_FIELDS, FIELD_DEVICE, FIELD_ORIGIN, FIELD_SEGMENT, FIELD_BYTES, \
      FIELD_STREAM, FIELD_POOL, FIELD_INSTANCE, FIELD_SIGNATURE, \
      FIELD_NAME) /* named if the call was no allocation */ \
    X(MAP, FIELD_ADDRESS, FIELD_BYTES, FIELD_HANDLE) \
    X(UNMAP, FIELD_ADDRESS, FIELD_BYTES) \
    X(RETAIN, FIELD_ADDRESS, FIELD_HANDLE) \
    X(LAUNCH, CALLER_FIELDS, FIELD_DEVICE, FIELD_STREAM, FIELD_NAME, FIELD_CORRELATION) \
    X(GRAPH_LAUNCH, CALLER_FIELDS, FIELD_STREAM, FIELD_HANDLE, FIELD_CORRELATION) \
    X(COPY, CALLER_FIELDS, FIELD_STREAM, FIELD_ADDRESS, FIELD_SOURCE, FIELD_BYTES) \
    X(MEMSET, CALLER_FIELDS, FIELD_STREAM, FIELD_ADDRESS, FIELD_BYTES) \
    X(SYNCHRONIZE, FIELD_THREAD) \
    X(KERNEL_TIME, FIELD_DEVICE, FIELD_STREAM, FIELD_NAME, FIELD_CORRELATION, FIELD_START_NS, \
      FIELD_DURATION_NS) \
    X(POOL_TOTALS, FIELD_DEVICE, FIELD_BYTES, FIELD_RESERVED_BYTES) \
    X(POOL_SIZE, FIELD_DEVICE, FIELD_HANDLE, FIELD_RESERVED_BYTES, FIELD_START_NS) \
    X(DEVICE_SAMPLE, FIELD_DEVICE, FIELD_BYTES, FIELD_RESERVED_BYTES, FIELD_FREE_BYTES) \
    X(PROCESS_SAMPLE, FIELD_DEVICE, FIELD_PID, FIELD_BYTES, FIELD_NAME) \
    X(RANGE_BEGIN, FIELD_THREAD, FIELD_NAME, FIELD_HANDLE) \
    X(RANGE_END, FIELD_THREAD, FIELD_HANDLE) \
    X(MARK, FIELD_THREAD, FIELD_NAME) \
    X(OBJECT_CREATE, CALLER_FIELDS, FIELD_DEVICE, FIELD_CONTEXT, FIELD_OBJECT, FIELD_HANDLE) \
    X(OBJECT_DESTROY, CALLER_FIELDS, FIELD_OBJECT, FIELD_HANDLE) \
    X(GAP, FIELD_NAME, FIELD_COUNT) \
    X(TIMES_LOST, FIELD_COUNT) \
    X(TEARDOWN, ) \
    X(COMPILE_BEGIN, CALLER_FIELDS, FIELD_ENGINE) /* only where a compile can hold other events */ \
    X(COMPILE, CALLER_FIELDS, FIELD_DEVICE, FIELD_ENGINE, FIELD_OUTCOME, FIELD_NAME, \
      FIELD_SIGNATURE, FIELD_REASON, FIELD_INSTANCE, FIELD_HANDLE, FIELD_SOURCE, FIELD_COUNT, \
      FIELD_DURATION_NS, FIELD_HOST_BYTES) \
    X(JIT_TIME, FIELD_DURATION_NS) /* a compile inside the driver, reported late */ \
    X(CAPTURE_BEGIN, CALLER_FIELDS, FIELD_STREAM) \
    X(CAPTURE_END, FIELD_THREAD, FIELD_STREAM, FIELD_SOURCE) \
    X(GRAPH_MEMORY, CALLER_FIELDS, FIELD_DEVICE, FIELD_SOURCE, FIELD_ADDRESS, FIELD_BYTES) \
    X(GRAPH_UPDATE, FIELD_HANDLE, FIELD_SOURCE) \
    X(GRAPH_DESTROY, CALLER_FIELDS, FIELD_HANDLE, FIELD_SOURCE) /* one of the two */ \
    X(POOL_HEAP, FIELD_ADDRESS, FIELD_BYTES, \
      FIELD_POOL) /* a pool owns this range, and it is empty */ \
    X(POOL_SAMPLE, FIELD_DEVICE, FIELD_BYTES, FIELD_POOL) \
    X(HOST_SAMPLE, /* with the limit on the host's memory, and what is left of it */ \
      FIELD_HOST_BYTES, FIELD_BYTES, FIELD_FREE_BYTES) \
    X(SCRIPT_END, ) \
    X(LOG_LINES, FIELD_THREAD, FIELD_COUNT) /* a job's own output, as a sign of its progress */ \
    X(READING, /* of NVML, while no call that takes or frees memory was under way */ \
      FIELD_DEVICE, FIELD_CHARGE, FIELD_BYTES, FIELD_OWN_BYTES, FIELD_RESERVED_BYTES, \
      FIELD_FREE_BYTES) \
    X(SCAN, FIELD_COUNT) /* for holders, which gives the next three; 1 if it was cut short */ \
    X(LAYER, /* an nn.Module: its parent as source; a count of 1 if it is only a list of others */ \
      FIELD_INSTANCE, FIELD_SOURCE, FIELD_NAME, FIELD_COUNT, FIELD_TRAITS) \
    X(TENSOR, /* the name is its holder's path; a layer with no role only shares it */ \
      FIELD_ADDRESS, FIELD_ROLE, FIELD_INSTANCE, FIELD_NAME, FIELD_SIGNATURE, FIELD_HOLD, \
      FIELD_ELEMENT_BYTES, FIELD_COLUMNS, FIELD_TRAITS, FIELD_COUNT, \
      FIELD_BYTES) /* that its holders can see */ \
    X(AUTOGRAD_GRAPH, FIELD_NAME, FIELD_SIGNATURE, FIELD_HOLD, FIELD_COUNT) /* of nodes */ \
    X(PRESENT, /* a block that is older than the recording */ \
      FIELD_STACK, FIELD_DEVICE, FIELD_ORIGIN, FIELD_SEGMENT, FIELD_ADDRESS, FIELD_BYTES, \
      FIELD_STREAM, FIELD_SPARE_BYTES, FIELD_POOL) \
    X(DEVICE_FREE, FIELD_DEVICE, FIELD_FREE_BYTES) /* where the card's size is not known */ \
    X(FOLD_BEGIN, ) /* from here to the fold's end, most events were left out */ \
    X(FOLD_END, ) \
    X(FOLD_SKIP, CALLER_FIELDS, \
      FIELD_COUNT) /* work left out here, and where the last of it was */ \
    X(FOLD_SITE,   /* events left out of the fold: their kind as handle, their blocks' floor as \
                      bytes */ \
      FIELD_STACK, FIELD_DEVICE, FIELD_ORIGIN, FIELD_SEGMENT, FIELD_NAME, FIELD_HANDLE, \
      FIELD_COUNT, FIELD_BYTES) \
    X(GRAPH_COPY, FIELD_HANDLE, FIELD_SOURCE) /* gains the source's nodes, as a clone or parent */ \
    X(POOL,                                   /* comes before any other event that has its id */ \
      FIELD_POOL, FIELD_NAME, FIELD_POOL_KIND, FIELD_LOCATION) \
    X(OPTIMIZER, FIELD_NAME, FIELD_TRAITS) /* found by a scan; named by its class */ \
    X(COMMUNICATOR, FIELD_HANDLE)          /* NCCL's blocks are this one's from here on; from 1 */ \
    X(GRAPH_RUN, CALLER_FIELDS)            /* of a framework's own graph, on whatever threads */ \
    X(ARENA_GROWTH, /* in the session's call with these inputs, or as it was made if none */ \
      FIELD_INSTANCE, FIELD_SIGNATURE) \
    X(CALL, /* of a model, before its first allocation; its inputs as "int64[8,512] bool[8]" */ \
      CALLER_FIELDS, FIELD_DEVICE, FIELD_INSTANCE, FIELD_SIGNATURE, FIELD_TRAITS) \
    X(SHAPE, FIELD_ADDRESS, FIELD_SIGNATURE) /* of an array that a scan met */

enum event_kind {
#define X(NAME, ...) EVENT_##NAME,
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

// Which pool asked the driver for a block. PyTorch's is apart, since its totals check ours.
enum segment_owner {
    SEGMENT_NONE,
    SEGMENT_TORCH,
    SEGMENT_OTHER
};

// How a pool is seen.
enum pool_kind {
    POOL_HOOKED,    // a framework's allocator, block by block
    POOL_ANNOTATED, // the job marks each block, through NVTX or vramtrace.h
    POOL_SAMPLED,   // only its total; in traces of earlier releases
    POOL_KIND_LIMIT
};

enum location {
    LOCATION_ON_DEVICE,
    LOCATION_ON_HOST,
    LOCATION_LIMIT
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
    HOLD_NATIVE = 32,
    HOLD_GRADIENT_GRAPH = 64 // a .grad that has a graph of its own
};

// What was seen of a layer, a tensor, an optimizer or a call.
enum trait {
    TRAIT_EVALUATING = 1, // a layer in eval() mode
    TRAIT_OPTIMIZED = 2,  // a parameter that an optimizer updates
    TRAIT_FUSED = 4,      // the rest are an optimizer's settings
    TRAIT_NO_FOREACH = 8,
    TRAIT_MOMENTUM = 16,
    TRAIT_AMSGRAD = 32,
    TRAIT_OPERATION = 64,      // a layer that is one of TensorFlow's operations
    TRAIT_EMBEDDING = 128,     // a layer that looks its weight's rows up
    TRAIT_CHECKPOINTING = 256, // a layer whose gradient_checkpointing is set
    TRAIT_GRADIENTS = 512,     // a call with autograd on
    TRAIT_AUTOCAST = 1024,
    TRAIT_NO_CAST_CACHE = 2048, // autocast converts a weight at each use
    TRAIT_SAME_CALL = 4096      // as the last, which has turned out to have more of these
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

typedef void event_visitor(void *context, const struct event *event);

// The fields that events of one kind have.
struct event_layout {
    const uint8_t *fields;
    unsigned count;
};

static inline struct event_layout event_layout(enum event_kind kind) {
#define X(NAME, ...) static const uint8_t FIELDS_OF_##NAME[] = {FIELD_TIME_NS, __VA_ARGS__};
    EVENT_KINDS(X)
#undef X
    static const struct event_layout LAYOUTS[] = {
#define X(NAME, ...) {FIELDS_OF_##NAME, sizeof FIELDS_OF_##NAME},
        EVENT_KINDS(X)
#undef X
    };
    return LAYOUTS[kind];
}

static inline bool event_has_field(enum event_kind kind, uint64_t field) {
    return field < FIELD_LIMIT &&
           memchr(event_layout(kind).fields, (int)field, event_layout(kind).count);
}

static inline bool is_string_field(unsigned field) {
    bool is_string = false;
    for (size_t i = 0; i < sizeof STRING_FIELDS; i++)
        is_string |= field == STRING_FIELDS[i];
    return is_string;
}

// The job asked the device for something new. Samples and late records are not work, since they
// come when they please.
static inline bool is_work(const struct event *event) {
    return event->kind == EVENT_LAUNCH || event->kind == EVENT_GRAPH_LAUNCH ||
           event->kind == EVENT_COPY || event->kind == EVENT_MEMSET ||
           event->kind == EVENT_FAILURE || event->kind == EVENT_OBJECT_CREATE ||
           (event->kind == EVENT_ALLOC && !event->segment);
}

static inline bool is_compile(const struct event *event) {
    return event->kind == EVENT_COMPILE_BEGIN || event->kind == EVENT_COMPILE;
}

// How many pieces of work an event stands for.
static inline uint64_t work_in(const struct event *event) {
    return event->kind == EVENT_FOLD_SKIP ? event->count : is_work(event);
}
