#include "tracer/sources/common/bfc.h"

#include "schema/basics.h"
#include "tracer/core/recorder.h"

// tsl::AllocatorMemoryType
#define MEMORY_ON_DEVICE 1

static bool is_recorded(struct bfc *bfc, void *allocator) {
    return recorder_is_on() && bfc->memory_type(allocator) == MEMORY_ON_DEVICE;
}

// A block's segment says which device it is on. A failure has none.
static uint32_t device_of(const struct bfc *bfc, const void *allocator) {
    for (uint32_t device = 0; device < BFC_MAX_ALLOCATORS; device++)
        if (bfc->allocators[device] == allocator)
            return device;
    return first_device();
}

void *bfc_allocate(struct bfc *bfc, void *allocator, size_t alignment, size_t bytes,
                   const struct bfc_attributes *attributes) {
    if (!is_recorded(bfc, allocator))
        return bfc->allocate(allocator, alignment, bytes, attributes);
    uint64_t before = driver_blocks_of_thread().count;
    pool_set_growing(&bfc->pool);
    void *address = bfc->allocate(allocator, alignment, bytes, attributes);
    pool_set_growing(NULL);
    struct driver_blocks taken = driver_blocks_of_thread();
    if (taken.count != before && taken.device < BFC_MAX_ALLOCATORS)
        bfc->allocators[taken.device] = allocator;
    if (!address && !attributes->retries)
        return NULL;
    size_t given = address ? bfc->allocated_size(allocator, address) : bytes;
    pool_record_request(&bfc->pool,
                        &(struct event){.device = device_of(bfc, allocator),
                                        .address = (uint64_t)address,
                                        .bytes = given,
                                        .spare_bytes = given - MIN(given, bytes),
                                        .instance = bfc->operation ? bfc->operation() : 0});
    return address;
}

void bfc_deallocate(struct bfc *bfc, void *allocator, void *address) {
    if (is_recorded(bfc, allocator))
        pool_record_release((uint64_t)address);
    bfc->deallocate(allocator, address);
}
