#include "tracer/sources/arguments.h"

#include <stdatomic.h>

#include "schema/basics.h"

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
    uint64_t span = high - MIN(low, high);
    uint32_t count = found->count;
    // With no branch on the word itself, which no processor can foresee in a table of tensors.
    for (size_t at = 0; at + sizeof(uint64_t) <= size && count < EVENT_MAX_ADDRESSES;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        found->words[count] = word;
        count += word - low < span;
    }
    found->count = count;
}
