#include "tracer/sources/cuda/calls/locations.h"

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/sources/cuda/calls/driver_call.h"

#define SLOTS 4096
#define SLOTS_TRIED 8
#define LOCATION_BITS 8

// From CUDA 13's headers; the older ones lack them.
enum {
    FIRST_HOST_LOCATION = 2,
    LAST_HOST_LOCATION = 4,
    ALLOCATION_IS_MANAGED = 2
};

// A handle, shifted up to make room for its location.
static _Atomic uint64_t slots[SLOTS];

static uint32_t location_of_pool(const CUmemLocation *location, CUmemAllocationType type) {
    if ((int)type == ALLOCATION_IS_MANAGED)
        return LOCATION_MANAGED;
    if ((int)location->type >= FIRST_HOST_LOCATION && (int)location->type <= LAST_HOST_LOCATION)
        return LOCATION_HOST;
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE &&
                   (unsigned)location->id < TRACE_MAX_DEVICES
               ? (uint32_t)location->id
               : LOCATION_UNKNOWN;
}

// The handle's own, or else an empty one, or else the first that it may take.
static _Atomic uint64_t *slot_of(uintptr_t handle) {
    size_t first = hash_bits(handle, 32);
    for (size_t i = 0; i < SLOTS_TRIED; i++) {
        _Atomic uint64_t *slot = &slots[(first + i) % SLOTS];
        if (!*slot || *slot >> LOCATION_BITS == handle)
            return slot;
    }
    return &slots[first % SLOTS];
}

void locations_set(const void *handle, uint32_t location) {
    *slot_of((uintptr_t)handle) = (uintptr_t)handle << LOCATION_BITS | location;
}

uint32_t locations_get(const void *handle) {
    uint64_t slot = *slot_of((uintptr_t)handle);
    return slot && slot >> LOCATION_BITS == (uintptr_t)handle ? (uint8_t)slot : LOCATION_UNKNOWN;
}

#define GIVES_POOL(X, function, pool, location) \
    X(function, ON_SUCCESS, locations_set(*p->pool, location))

#define CALLS(X) \
    GIVES_POOL(X, cuMemPoolCreate, pool, \
               location_of_pool(&p->poolProps->location, p->poolProps->allocType)) \
    GIVES_POOL(X, cuDeviceGetDefaultMemPool, pool_out, (uint32_t)p->dev) \
    GIVES_POOL(X, cuDeviceGetMemPool, pool, (uint32_t)p->dev) \
    CALLS_FROM_13_0(X)

#if CUDA_LEVEL >= 13000
#define CALLS_FROM_13_0(X) \
    GIVES_POOL(X, cuMemGetDefaultMemPool, pool_out, location_of_pool(p->location, p->type)) \
    GIVES_POOL(X, cuMemGetMemPool, pool, location_of_pool(p->location, p->type))
#else
#define CALLS_FROM_13_0(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call LOCATION_CALLS[] = {CALLS(HANDLER_ROW){0}};
