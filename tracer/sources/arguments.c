#include "tracer/sources/arguments.h"

#include <stdatomic.h>
#include <string.h>

static _Atomic uint64_t lowest = UINT64_MAX;
static _Atomic uint64_t highest;

void arguments_admit(uint64_t address, uint64_t bytes) {
    for (uint64_t seen = lowest;
         address < seen && !atomic_compare_exchange_weak(&lowest, &seen, address);) {
    }
    for (uint64_t seen = highest;
         address + bytes > seen &&
         !atomic_compare_exchange_weak(&highest, &seen, address + bytes);) {
    }
}

void arguments_scan(struct addresses *found, const void *bytes, size_t size) {
    uint64_t low = lowest;
    uint64_t high = highest;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (word >= low && word < high && found->count < EVENT_MAX_ADDRESSES)
            found->words[found->count++] = word;
    }
}
