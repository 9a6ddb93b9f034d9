// Puts a profile's records in order of time. Beyond a fixed number they wait in a scratch file, so
// memory does not depend on the profile's size.
#pragma once

#include <stdint.h>

#include "schema/error.h"

// Of those at one time, the one that lasts longest comes first, and then the first to be added.
struct record {
    uint64_t time_ns;
    uint64_t duration_ns;
    uint64_t address;
    uint64_t bytes;
    uint64_t reserved_bytes;
    uint32_t order;
    uint32_t thread;
    uint32_t row; // of strings, frames or stacks
    uint32_t stream;
    uint32_t correlation;
    uint8_t kind;
    uint8_t device;
    uint8_t origin;
    uint8_t process;
};

struct sorter;

struct sorter *sorter_create(void);
void sorter_destroy(struct sorter *sorter);

void sorter_add(struct sorter *sorter, struct record record);

// Starts, or starts again, to give them back. False if they could not all be kept.
bool sorter_rewind(struct sorter *sorter, struct error *error);
bool sorter_next(struct sorter *sorter, struct record *record);
