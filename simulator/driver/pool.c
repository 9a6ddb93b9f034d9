// Stream-ordered pools. A pool grows in large steps, and shrinks to its threshold at each
// synchronization.
#include <stb/stb_ds.h>

#include "simulator/driver/driver.h"

#define GROWTH_BYTES (32 * MIB)

struct CUmemPoolHandle_st {
    int device;
    uint64_t threshold;
    uint64_t used;
    uint64_t used_high;
    uint64_t reserved;
    uint64_t reserved_high;
    bool serves_graphs;
    bool is_on_host;
};

static struct CUmemPoolHandle_st default_pools[SIM_MAX_DEVICES];
static CUmemoryPool *created_pools;

static CUmemoryPool default_pool(int device) {
    default_pools[device].device = device;
    return &default_pools[device];
}

static void record(CUpti_ActivityKind kind, CUmemoryPool pool, const struct block *block,
                   bool is_release) {
    // NVIDIA does not say what records, if any, a graph's or the host's memory gets.
    if (pool->serves_graphs || pool->is_on_host)
        return;
    tool_record((struct sim_activity){.kind = kind,
                                      .device = (uint32_t)pool->device,
                                      .is_release = is_release,
                                      .address = block ? block->address : 0,
                                      .bytes = block ? block->bytes : 0,
                                      .pool = (uint64_t)pool,
                                      .pool_bytes = pool->reserved});
}

// `*address` is 0, or where the block must go.
static CUresult take(CUdeviceptr *address, size_t bytes, CUmemoryPool pool) {
    uint64_t needed = round_up(pool->used + MIN(bytes, UINT64_MAX / 2), GROWTH_BYTES);
    if (needed > pool->reserved && !pool->is_on_host) {
        if (device_charge(pool->device, SIM_BLOCKS, needed - pool->reserved) != CUDA_SUCCESS)
            return CUDA_ERROR_OUT_OF_MEMORY;
        pool->reserved = needed;
    }
    struct block block = {
        *address ?: addresses_reserve(bytes), bytes, BLOCK_POOLED, pool->device, NULL, pool};
    blocks_add(block);
    books_add_requested(pool->is_on_host ? 0 : (int64_t)bytes);
    pool->used += bytes;
    pool->used_high = MAX(pool->used_high, pool->used);
    pool->reserved_high = MAX(pool->reserved_high, pool->reserved);
    record(CUPTI_ACTIVITY_KIND_MEMORY2, pool, &block, false);
    return ANSWER(address, block.address);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    if (!pool)
        return CUDA_ERROR_INVALID_CONTEXT;
    *address = bytes && stream_resolve(stream)->capture ? addresses_reserve(bytes) : 0;
    if (!bytes || capture_takes_memory(stream, *address, bytes))
        return CUDA_SUCCESS;
    return take(address, bytes, pool);
}

CUresult pool_back_graph_block(uint64_t address, uint64_t bytes) {
    static struct CUmemPoolHandle_st pools[SIM_MAX_DEVICES];
    CUmemoryPool pool = &pools[live_context()->device];
    pool->device = live_context()->device;
    pool->serves_graphs = true;
    // A graph cannot be launched again while what it allocated is still alive.
    return blocks_find(address) ? CUDA_ERROR_INVALID_VALUE
                                : take(&(CUdeviceptr){address}, bytes, pool);
}

CUresult pool_free(struct block *block) {
    CUmemoryPool pool = block->owner;
    pool->used -= block->bytes;
    books_add_requested(pool->is_on_host ? 0 : -(int64_t)block->bytes);
    record(CUPTI_ACTIVITY_KIND_MEMORY2, pool, block, true);
    if (!pool->serves_graphs)
        addresses_release(block->address, block->bytes);
    blocks_remove(block);
    return CUDA_SUCCESS;
}

static CUresult trim(CUmemoryPool pool, uint64_t keep) {
    uint64_t kept = round_up(MAX(pool->used, MIN(keep, pool->reserved)), GROWTH_BYTES);
    if (kept < pool->reserved) {
        device_refund(pool->device, SIM_BLOCKS, pool->reserved - kept);
        pool->reserved = kept;
        record(CUPTI_ACTIVITY_KIND_MEMORY_POOL, pool, NULL, false);
    }
    return CUDA_SUCCESS;
}

void pools_trim_to_thresholds(void) {
    for (int device = 0; is_device(device); device++)
        trim(default_pool(device), default_pools[device].threshold);
    for (ptrdiff_t i = 0; i < arrlen(created_pools); i++)
        trim(created_pools[i], created_pools[i]->threshold);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
    CUcontext context = stream_resolve(stream)->context ?: live_context();
    CUmemoryPool pool = context ? default_pool(context->device) : NULL;
    return TRACED_AS_EITHER(cuMemAllocAsync, _ptsz, allocate(address, bytes, pool, stream), address,
                            bytes, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    return TRACED_AS_EITHER(cuMemAllocFromPoolAsync, _ptsz, allocate(address, bytes, pool, stream),
                            address, bytes, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    return TRACED_AS_EITHER(cuMemFreeAsync, _ptsz,
                            capture_takes_memory(stream, address, 0) ? CUDA_SUCCESS
                                                                     : memory_free(address),
                            address, stream);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    return TRACED(cuMemPoolTrimTo, trim(pool, keep), pool, keep);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    return TRACED(cuDeviceGetDefaultMemPool,
                  is_device(device) ? ANSWER(pool, default_pool(device))
                                    : CUDA_ERROR_INVALID_DEVICE,
                  pool, device);
}

static CUresult create(CUmemoryPool *pool, CUmemLocation location) {
    bool is_on_host = location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    int device = is_on_host ? 0 : location.id;
    if (!is_device(device))
        return CUDA_ERROR_INVALID_VALUE;
    *pool = sim_zeroed(sizeof **pool);
    (*pool)->device = device;
    (*pool)->is_on_host = is_on_host;
    arrput(created_pools, *pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    return TRACED(cuMemPoolCreate, create(pool, properties->location), pool, properties);
}

// The pool lingers, since blocks taken from it may still be alive.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    return UNTRACED(trim(pool, pool->threshold = 0));
}

static uint64_t *counter(CUmemoryPool pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->used_high;
    default:
        return NULL;
    }
}

// The attributes that are not counters are switches for reuse, which is always on here.
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    const uint64_t *source = counter(pool, attribute);
    return UNTRACED(source ? ANSWER((uint64_t *)value, *source) : ANSWER((int *)value, 1));
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    uint64_t *target = counter(pool, attribute);
    if (target == &pool->used || target == &pool->reserved)
        return CUDA_ERROR_INVALID_VALUE;
    return UNTRACED(target ? ANSWER(target, *(uint64_t *)value) : CUDA_SUCCESS);
}
