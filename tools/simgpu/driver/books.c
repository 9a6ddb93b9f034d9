// How much of each device is taken, and the simulator's own record of what happened.
#include <inttypes.h>
#include <stdio.h>

#include "tools/simgpu/driver/driver.h"

struct truth truth;

static _Atomic uint64_t charged[SIM_MAX_DEVICES];
static uint64_t requested;
static uint64_t peak_requested;

bool is_device(int device) {
    return device >= 0 && device < sim_settings()->devices;
}

uint64_t sim_process_bytes(int device) {
    return charged[device];
}

uint64_t device_free_bytes(int device) {
    uint64_t used = SIM_DRIVER_BYTES + sim_settings()->other_process_bytes + charged[device];
    return sim_settings()->capacity - MIN(used, sim_settings()->capacity);
}

CUresult device_charge(int device, uint64_t bytes) {
    if (bytes > device_free_bytes(device)) {
        truth.failures++;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    charged[device] += bytes;
    return CUDA_SUCCESS;
}

void device_refund(int device, uint64_t bytes) {
    charged[device] -= bytes;
}

void books_add_requested(int64_t bytes) {
    requested += (uint64_t)bytes;
    peak_requested = MAX(peak_requested, requested);
}

void books_write_truth(void) {
    const char *path = sim_settings()->truth_path;
    FILE *file = path ? fopen(path, "we") : NULL;
    if (!file) {
        if (path)
            perror(path);
        return;
    }
    fprintf(file,
            "{\"launches\": %" PRIu64 ", \"copies\": %" PRIu64 ", \"memsets\": %" PRIu64
            ", \"failures\": %" PRIu64 ", \"peak_requested\": %" PRIu64 "}\n",
            truth.launches, truth.copies, truth.memsets, truth.failures, peak_requested);
    fclose(file);
}
