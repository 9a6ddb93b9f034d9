// How the launcher configures the simulated libraries: through the environment, so that child
// processes get the same device.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "simulator/calibration.h"

#define SIM_MAX_DEVICES 16

// X(NAME, "name", "effect"): behaviour that only some real machines have.
#define QUIRKS(X) \
    X(DROP_RECORDS, "drop-records", "CUPTI drops every tenth activity record") \
    X(EARLY_TEARDOWN, "early-teardown", "contexts die before the tool's atexit handler runs") \
    X(FATAL_ERROR, "fatal-error", "CUPTI reports a fatal error after 100 calls, and stops") \
    X(HOST_PIDS, "host-pids", "NVML gives the host's pids, as in a container") \
    X(INTEGRATED, "integrated", "NVML has no figure for the card, as on a GB10") \
    X(LAZY_FUNCTIONS, "lazy-functions", "each function takes memory when it is first asked for") \
    X(MIG, "mig", "each device is a MIG instance, and NVML refuses to speak of its parent") \
    X(NO_PROCESS_MEMORY, "no-process-memory", "NVML has no per-process figure, as under WSL") \
    X(NAME_UNSUPPORTED, "name-unsupported", "calls that are not simulated are named on stderr") \
    X(NO_NVML, "no-nvml", "NVML cannot reach the driver") \
    X(NUMA_NODE, "numa-node", "NVML counts 1 GiB of the system's pages as used, as on a GH200") \
    X(NVML_535, "nvml-535", "NVML's third list of processes has a larger struct, as in 535.54") \
    X(OLD_DRIVER, "old-driver", "the driver is too old for this CUPTI") \
    X(SLOW_NVML, "slow-nvml", "each NVML call takes 5 ms") \
    X(SLOW_NVML_START, "slow-nvml-start", "NVML takes 1.5 s to start") \
    X(SUBSCRIBED, "subscribed", "another tool has already subscribed to CUPTI") \
    FAULTS(X)

// No machine is known to have these. Each breaks an assumption that tools/gpu-check tests.
#define FAULTS(X) \
    X(FROZEN_NVML, "frozen-nvml", "NVML's figure for the card never changes") \
    X(HIDDEN_CALLS, "hidden-calls", "allocations give no callbacks") \
    X(NO_CUBINS, "no-cubins", "modules load with no callback") \
    X(NO_NAMES, "no-names", "launch callbacks have no symbolName") \
    X(OWN_CORRELATION, "own-correlation", "activity records have correlation ids of their own") \
    X(STICKY_RECORDS, "sticky-records", "the first tool to ask for activity records keeps them") \
    X(WRONG_LAYOUTS, "wrong-layouts", "the driver's sizes of arguments are not the cubin's")

enum quirk {
#define X(NAME, name, effect) QUIRK_##NAME,
    QUIRKS(X)
#undef X
    QUIRK_LIMIT
};

#define ENV_CALIBRATION "SIMGPU_CALIBRATION"
#define ENV_CAPACITY "SIMGPU_CAPACITY"
#define ENV_DEVICES "SIMGPU_DEVICES"
#define ENV_OTHER_PROCESS "SIMGPU_OTHER_PROCESS"
#define ENV_OTHER_GROWTH "SIMGPU_OTHER_GROWTH"
#define ENV_CONTEXT "SIMGPU_CONTEXT"
#define ENV_CUPTI_VERSION "SIMGPU_CUPTI_VERSION"
#define ENV_QUIRKS "SIMGPU_QUIRKS"
#define ENV_TRUTH "SIMGPU_TRUTH"
#define ENV_OVERCOMMIT "SIMGPU_OVERCOMMIT"
#define ENV_NOTES "SIMGPU_NOTES"
// These are for the Python part.
#define ENV_NO_VALUES "SIMGPU_NO_VALUES"
#define ENV_NO_UPLOADS "SIMGPU_NO_UPLOADS"
#define ENV_MADE_UP_WEIGHTS "SIMGPU_MADE_UP_WEIGHTS"
#define ENV_CHANGES "SIMGPU_CHANGES"
#define ENV_RANK "SIMGPU_RANK"
#define ENV_RANKS "SIMGPU_RANKS"
#define ENV_LOOPS "SIMGPU_LOOPS"
#define ENV_STEPS "SIMGPU_STEPS"

// With --overcommit, a device gives this much whatever it says that it has.
#define OVERCOMMITTED_BYTES (4ULL << 40)

struct settings {
    struct calibration card;
    uint64_t capacity;
    uint64_t limit; // at which allocations fail
    bool overcommits;
    uint64_t other_process_bytes;
    uint64_t other_bytes_per_launch;
    uint64_t context_bytes;
    int installed;
    int devices;                // that CUDA_VISIBLE_DEVICES leaves
    int slots[SIM_MAX_DEVICES]; // where each of those is installed
    uint32_t cupti_version;
    uint32_t quirks;
    const char *truth_path;
    const char *notes_path;
};

const struct settings *sim_settings(void);
// At least so many. For the Python part, when a job's own settings ask for more than it was given.
void sim_install_devices(int count);
// Likewise, while a job must run out of memory as it would on the card.
void sim_hold_to_capacity(bool is_held);
bool sim_has_quirk(enum quirk quirk);

// Ends the process: a tool did what would hang, crash or corrupt a job on real hardware.
_Noreturn void sim_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Adds a line to the file of --notes.
void sim_note(const char *kind, const char *text);

// The answer to a call that is not simulated.
int sim_refuse(const char *function);

// Memory for the simulator's own records. Never NULL.
void *sim_zeroed(uint64_t size);
