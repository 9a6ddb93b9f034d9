// What the simulated driver offers its sibling libraries beyond the public API, as the real one
// does through its undocumented tables.
#pragma once

#include <cupti.h>
#include <stdbool.h>

#include "simulator/settings.h"

// One traced API call, from entry to exit.
struct sim_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char *name;
    const void *params;
    size_t params_size;
    const char *symbol;
    uint32_t correlation;
    uint64_t tool_data[4]; // correlationData, for each subscriber
};

// A driver call inside a runtime call shares its correlation id.
void sim_call_enter(struct sim_call *call);
void sim_call_exit(struct sim_call *call, int result);

// Something that CUPTI makes a record of.
struct sim_activity {
    CUpti_ActivityKind kind;
    uint32_t correlation;
    uint32_t device;
    uint32_t stream;
    const char *name; // of a kernel
    bool is_release;  // of memory
    uint64_t address;
    uint64_t bytes;
    uint64_t pool; // 0 outside a stream-ordered pool
    uint64_t pool_bytes;
};

struct sim_tool {
    void (*on_call)(struct sim_call *call, CUpti_ApiCallbackSite site, int result);
    void (*on_resource)(CUpti_CallbackId id, CUpti_ResourceData data);
    void (*on_activity)(const struct sim_activity *activity);
    // Device memory that the tool takes in each new context.
    uint64_t (*context_bytes)(void);
};

void sim_attach_tool(const struct sim_tool *tool);

// Where this thread is, as far as the rules for tools go.
enum sim_place {
    SIM_IN_PROGRAM,
    SIM_IN_INJECTION,
    SIM_IN_API_CALLBACK,
    SIM_IN_OTHER_CALLBACK
};
enum sim_place *sim_place(void);

CUcontext sim_current_context(void);
// -1 for a context that does not exist.
int sim_context_device(CUcontext context);

// For the record of the truth.
void sim_count_flush(void);

uint64_t sim_process_bytes(int device);
uint64_t sim_other_process_bytes(void);
CUuuid sim_slot_uuid(int slot);
// 86 for 8.6.
int sim_compute_capability(void);

// What a device's memory is taken for.
enum sim_use {
    SIM_CONTEXT, // with its streams, and a tool's buffers
    SIM_MODULES,
    SIM_LIBRARIES,
    SIM_GRAPHS,
    SIM_BLOCKS, // the only use that is not hidden
    SIM_USE_LIMIT
};

// For state that has no allocation to show for it. Negative bytes give it back.
CUresult sim_charge_hidden(enum sim_use use, int64_t bytes);

// Makes device 0's primary context current if this thread has none, as the runtime does.
CUresult sim_ensure_context(void);
