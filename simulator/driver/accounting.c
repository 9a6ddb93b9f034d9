// How much of each device is taken, and the simulator's own record of what happened.
#include <inttypes.h>
#include <stdio.h>

#include "simulator/driver/driver.h"

struct truth truth;

struct ledger {
    uint64_t bytes[SIM_USE_LIMIT];
    uint64_t other_process_bytes;
};

static _Atomic uint64_t charged[SIM_MAX_DEVICES];
static struct ledger ledgers[SIM_MAX_DEVICES];
static struct ledger at_failure;
static uint64_t requested;
static uint64_t peak_requested;

bool is_device(int device) {
    return device >= 0 && device < sim_settings()->devices;
}

void sim_count_flush(void) {
    truth.flushes++;
}

uint64_t sim_process_bytes(int device) {
    return charged[device];
}

uint64_t sim_other_process_bytes(void) {
    return sim_settings()->other_process_bytes +
           truth.launches * sim_settings()->other_bytes_per_launch;
}

static uint64_t left_of(uint64_t bytes, int device) {
    uint64_t used = sim_settings()->card.driver_bytes + sim_other_process_bytes() + charged[device];
    return bytes - MIN(used, bytes);
}

uint64_t device_free_bytes(int device) {
    return left_of(sim_settings()->capacity, device);
}

static struct ledger ledger_of(int device) {
    ledgers[device].other_process_bytes = sim_other_process_bytes();
    return ledgers[device];
}

CUresult device_charge(int device, enum sim_use use, uint64_t bytes) {
    if (bytes > left_of(sim_settings()->limit, device)) {
        truth.failures++;
        at_failure = ledger_of(device);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    charged[device] += bytes;
    ledgers[device].bytes[use] += bytes;
    return CUDA_SUCCESS;
}

void device_refund(int device, enum sim_use use, uint64_t bytes) {
    ledgers[device].bytes[use] -= bytes;
    charged[device] -= bytes;
}

void books_add_requested(int64_t bytes) {
    requested += (uint64_t)bytes;
    peak_requested = MAX(peak_requested, requested);
}

static void write_ledger(FILE *file, struct ledger ledger) {
    static const char *const KEYS[] = {[SIM_CONTEXT] = "context",
                                       [SIM_MODULES] = "modules",
                                       [SIM_LIBRARIES] = "libraries",
                                       [SIM_GRAPHS] = "graphs",
                                       [SIM_BLOCKS] = "blocks"};
    uint64_t used = ledger.other_process_bytes;
    fprintf(file, "{\"other_processes\": %" PRIu64, ledger.other_process_bytes);
    for (enum sim_use use = 0; use < SIM_USE_LIMIT; used += ledger.bytes[use++])
        fprintf(file, ", \"%s\": %" PRIu64, KEYS[use], ledger.bytes[use]);
    fprintf(file, ", \"used\": %" PRIu64 "}", used);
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
            ", \"failures\": %" PRIu64 ", \"peak_requested\": %" PRIu64 ",\n\"at_failure\": ",
            truth.launches, truth.copies, truth.memsets, truth.failures, peak_requested);
    write_ledger(file, at_failure);
    fprintf(file, ",\n\"flushes\": %" PRIu64, truth.flushes);
    for (int device = 0; is_device(device); device++) {
        fprintf(file, ",\n\"at_exit_%d\": ", device);
        write_ledger(file, ledger_of(device));
    }
    fputs("}\n", file);
    fclose(file);
}
