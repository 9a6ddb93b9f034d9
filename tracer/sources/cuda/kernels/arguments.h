// Picks out of a launch's arguments the words that could be device addresses. Which block each
// one falls in is left to the analyzer, so that the job keeps no table of live blocks.
#pragma once

#include <stddef.h>

#include "schema/event.h"

struct addresses {
    uint32_t count;
    uint64_t words[EVENT_MAX_ADDRESSES];
};

// Words in this range count from now on.
void arguments_admit(uint64_t address, uint64_t bytes);

// Pointers inside structs are found too, as they lie at multiples of 8 from the start.
void arguments_scan(struct addresses *found, const void *bytes, size_t size);
