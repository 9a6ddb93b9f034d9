#include "tracer/sources/cuda/kernels/arguments.h"

#include <stdatomic.h>

#include "schema/basics.h"

#define REGION_BITS 21
#define ADDRESS_BITS 48

// A bit for each 2 MiB that has ever had device memory in it. Those can lie far apart, with the
// host's own memory between them. Only the pages that are written take memory.
static _Atomic uint64_t regions[1ULL << (ADDRESS_BITS - REGION_BITS - 6)];
// The span of them all, which turns most other words away at no cost.
static _Atomic uint64_t lowest = UINT64_MAX;
static _Atomic uint64_t highest;

static bool is_admitted(uint64_t address) {
    uint64_t region = address >> REGION_BITS;
    return atomic_load_explicit(&regions[region / 64 % COUNT_OF(regions)], memory_order_relaxed) >>
               region % 64 &
           1;
}

void arguments_admit(uint64_t address, uint64_t bytes) {
    if (!bytes || bytes >> ADDRESS_BITS)
        return;
    for (uint64_t region = address >> REGION_BITS; region <= (address + bytes - 1) >> REGION_BITS;
         region++)
        if (!is_admitted(region << REGION_BITS))
            regions[region / 64 % COUNT_OF(regions)] |= 1ULL << region % 64;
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
    for (uint32_t i = found->count; i < count; i++) {
        found->words[found->count] = found->words[i];
        found->count += is_admitted(found->words[i]);
    }
}
