// The inside of the simulated libcuda. Every entry point goes through TRACED or UNTRACED, which
// hold one lock around its body, so nothing else here locks.
#pragma once

#include "schema/basics.h"
#include "simulator/tool_interface.h"

#define PAGE_BYTES (2 * MIB)

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

// calls.c

// Checks the rules, then takes the lock if the call may go on.
CUresult driver_begin(const char *function);
void driver_end(void);
void driver_lock(void);

#define UNTRACED(body) \
    ({ \
        CUresult result_ = driver_begin(__func__); \
        if (result_ == CUDA_SUCCESS) { \
            result_ = (body); \
            driver_end(); \
        } \
        result_; \
    })

#define DRIVER_CALL(function, ...) \
    ((struct sim_call){.domain = CUPTI_CB_DOMAIN_DRIVER_API, \
                       .id = CUPTI_DRIVER_TRACE_CBID_##function, \
                       .name = #function, \
                       .params = &(function##_params){__VA_ARGS__}, \
                       .params_size = sizeof(function##_params)})

#define AROUND(call, body) \
    ({ \
        struct sim_call call_ = (call); \
        sim_call_enter(&call_); \
        CUresult outcome_ = UNTRACED(body); \
        sim_call_exit(&call_, outcome_); \
        outcome_; \
    })

#define TRACED(function, body, ...) AROUND(DRIVER_CALL(function, __VA_ARGS__), body)

// Reports every other call under its per-thread-stream spelling.
#define TRACED_AS_EITHER(function, suffix, body, ...) \
    AROUND(next_turn() % 2 ? DRIVER_CALL(function##suffix, __VA_ARGS__) \
                           : DRIVER_CALL(function, __VA_ARGS__), \
           body)

// The body of a query: stores the answer, and succeeds.
#define ANSWER(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

// A count for taking turns between spellings, scrambled so that no loop always gets the same one.
unsigned next_turn(void);
bool tool_is_attached(void);
void tool_notify(CUpti_CallbackId id, CUcontext context, CUstream stream, void *descriptor);
void tool_record(struct sim_activity activity);
uint64_t tool_context_bytes(void);

// init.c

CUresult driver_state(void);

// accounting.c

struct truth {
    _Atomic uint64_t launches;
    _Atomic uint64_t flushes; // of a tool's activity records
    uint64_t copies;
    uint64_t memsets;
    uint64_t failures;
};
extern struct truth truth;

bool is_device(int device);
uint64_t device_free_bytes(int device);
CUresult device_charge(int device, enum sim_use use, uint64_t bytes);
void device_refund(int device, enum sim_use use, uint64_t bytes);
// What the program asked for and holds, before any rounding.
void books_add_requested(int64_t bytes);
void books_write_truth(void);

// context.c

struct CUctx_st {
    int device;
    bool is_alive;
    int references;
    uint64_t hidden_bytes[SIM_BLOCKS];
};

// NULL unless this thread has a live context.
CUcontext live_context(void);
void contexts_destroy_all(void);

// address_space.c

// Address space that no one can read or write, aligned to a page. 0 if there is none.
uint64_t addresses_reserve(uint64_t bytes);
void addresses_release(uint64_t address, uint64_t bytes);
// Small blocks share pages, and a page is charged whole. 0 if the device is full.
uint64_t pages_take(int device, uint64_t bytes);
void pages_give_back(int device, uint64_t address, uint64_t bytes);

// blocks.c

enum block_type {
    BLOCK_DEVICE,
    BLOCK_MANAGED,
    BLOCK_PINNED,
    BLOCK_REGISTERED,
    BLOCK_POOLED,
    BLOCK_MAPPED,
    BLOCK_IMPORTED,
    BLOCK_ARRAY
};

struct block {
    uint64_t address;
    uint64_t bytes;
    enum block_type type;
    int device;
    CUcontext context; // NULL if it outlives contexts
    void *owner;       // the pool, or the virtual-memory handle
};

void blocks_add(struct block block);
// The block that holds `address`, or NULL.
struct block *blocks_find(uint64_t address);
void blocks_remove(struct block *block);
void blocks_for_context(CUcontext context, void (*visit)(struct block *block));

// memory.c, pool.c

CUresult memory_free(CUdeviceptr address);
void memory_release(struct block *block);
CUresult pool_free(struct block *block);
void pools_trim_to_thresholds(void);
// Puts memory behind an address that a graph reserved when it was captured.
CUresult pool_back_graph_block(uint64_t address, uint64_t bytes);

// contents.c

void contents_write(uint64_t address, const void *bytes, uint64_t size);
void contents_read(void *bytes, uint64_t address, uint64_t size);
void contents_forget(uint64_t address, uint64_t size);

// stream.c, graph.c

struct CUstream_st {
    uint32_t id;
    int priority;
    CUcontext context;
    CUgraph capture;
};

// Also takes the handles of the default streams.
CUstream stream_resolve(CUstream stream);
// Whether the work went into a graph, not to the device. `kernel` is NULL for a copy or a memset.
bool capture_takes(CUstream stream, const char *kernel);
// The same for a stream-ordered allocation, or with no bytes for a free.
bool capture_takes_memory(CUstream stream, uint64_t address, uint64_t bytes);
// 0 if the stream is not being captured.
uint64_t capture_id_of(CUstream stream);
// The stream is part of that capture from now to its end, if it is still under way.
void capture_join(CUstream stream, uint64_t id);
// Fails if a capture is under way that an allocation or a synchronization would break.
CUresult capture_check_unsafe_call(void);

// launch.c

void kernel_ran(const char *name, CUstream stream);
