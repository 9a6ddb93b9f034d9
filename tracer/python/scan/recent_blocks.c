#include "tracer/python/scan/recent_blocks.h"

#include <stdatomic.h>

#include "schema/basics.h"

#define PLACE_BITS 15

static _Atomic uint64_t places[1 << PLACE_BITS];

static _Atomic uint64_t *place_of(uint64_t address) {
    return &places[hash_bits(address, PLACE_BITS)];
}

void recent_blocks_add(uint64_t address) {
    atomic_store_explicit(place_of(address), address, memory_order_relaxed);
}

bool recent_blocks_have(uint64_t address) {
    return address && atomic_load_explicit(place_of(address), memory_order_relaxed) == address;
}

void recent_blocks_remove(uint64_t address) {
    if (recent_blocks_have(address))
        atomic_store_explicit(place_of(address), 0, memory_order_relaxed);
}
