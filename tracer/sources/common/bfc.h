// The BFC allocator, of which TensorFlow and JAX each have a copy. Its hooks stand in its virtual
// table, so they run outside its lock.
#pragma once

#include "tracer/sources/common/pools.h"

#define BFC_CLASS "3tsl12BFCAllocator"
#define BFC_ALLOCATE "_ZN" BFC_CLASS "11AllocateRawEmmRKNS_20AllocationAttributesE"
#define BFC_DEALLOCATE "_ZN" BFC_CLASS "13DeallocateRawEPv"
#define BFC_ALLOCATED_SIZE "_ZNK" BFC_CLASS "13AllocatedSizeEPKv"
#define BFC_MEMORY_TYPE "_ZNK" BFC_CLASS "13GetMemoryTypeEv"

#define BFC_MAX_ALLOCATORS 32

// The start of tsl::AllocationAttributes.
struct bfc_attributes {
    bool retries; // otherwise the caller can do without
};

struct bfc {
    struct pool pool;
    void *(*allocate)(void *allocator, size_t alignment, size_t bytes,
                      const struct bfc_attributes *attributes);
    void (*deallocate)(void *allocator, void *address);
    size_t (*allocated_size)(void *allocator, const void *address);
    int (*memory_type)(void *allocator);
    uint64_t (*operation)(void);                  // that is under way, as a layer; may be NULL
    void *_Atomic allocators[BFC_MAX_ALLOCATORS]; // the last that grew on each device
};

void *bfc_allocate(struct bfc *bfc, void *allocator, size_t alignment, size_t bytes,
                   const struct bfc_attributes *attributes);
void bfc_deallocate(struct bfc *bfc, void *allocator, void *address);
