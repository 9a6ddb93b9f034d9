// NVTX's memory annotations, through which any pool can say what is inside it. A heap's handle is
// a copy of its range, and a region's handle is its address. Heaps are a pool's segments, and NVTX
// does not say whose, so all are one pool.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>

#include "schema/basics.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/pools.h"

typedef nvtxMemVirtualRangeDesc_t range;

static struct pool pool = {.name = "nvtx", .kind = POOL_ANNOTATED};

#define ANY_DOMAIN __attribute__((unused)) nvtxDomainHandle_t domain

static const void *element(const void *elements, size_t size, size_t index) {
    return (const char *)elements + index * size;
}

static bool is_ours(nvtxMemHeapHandle_t heap) {
    return heap && heap != NVTX_MEM_HEAP_HANDLE_NO_TOOL;
}

static void reset_heap(ANY_DOMAIN, nvtxMemHeapHandle_t heap) {
    const range *whole = (const range *)heap;
    if (is_ours(heap) && recorder_is_on())
        record_event(&(struct event){.kind = EVENT_POOL_HEAP,
                                     .address = (uint64_t)whole->ptr,
                                     .bytes = whole->size,
                                     .pool = pool_id(&pool)});
}

// A heap that only describes a layout is no pool.
static nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *heap) {
    bool is_pool = heap && heap->type == NVTX_MEM_TYPE_VIRTUAL_ADDRESS && heap->typeSpecificDesc &&
                   heap->usage != NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT;
    range *whole = is_pool ? malloc(sizeof *whole) : NULL;
    if (!whole)
        return NVTX_MEM_HEAP_HANDLE_NO_TOOL;
    *whole = *(const range *)heap->typeSpecificDesc;
    reset_heap(domain, (nvtxMemHeapHandle_t)whole);
    return (nvtxMemHeapHandle_t)whole;
}

static void unregister_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap) {
    reset_heap(domain, heap);
    if (is_ours(heap))
        free(heap);
}

// The analyzer takes the device from the heap, and leaves out regions of host memory.
static void record_region(const range *region) {
    if (region->ptr)
        pool_record_block(&pool, 0, (uint64_t)region->ptr, region->size);
}

static void register_regions(ANY_DOMAIN, const nvtxMemRegionsRegisterBatch_t *batch) {
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS)
        return;
    for (size_t i = 0; i < batch->regionCount; i++) {
        const range *region = element(batch->regionDescElements, batch->regionDescElementSize, i);
        if (batch->heap != NVTX_MEM_HEAP_HANDLE_NO_TOOL)
            record_region(region);
        if (batch->regionHandleElementsOut)
            batch->regionHandleElementsOut[i] = (nvtxMemRegionHandle_t)region->ptr;
    }
}

static void resize_regions(ANY_DOMAIN, const nvtxMemRegionsResizeBatch_t *batch) {
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS)
        return;
    for (size_t i = 0; i < batch->regionDescCount; i++) {
        const range *region = element(batch->regionDescElements, batch->regionDescElementSize, i);
        pool_record_release((uint64_t)region->ptr);
        record_region(region);
    }
}

static void unregister_regions(ANY_DOMAIN, const nvtxMemRegionsUnregisterBatch_t *batch) {
    for (size_t i = 0; batch && i < batch->refCount; i++) {
        const nvtxMemRegionRef_t *region = element(batch->refElements, batch->refElementSize, i);
        pool_record_release((uint64_t)region->pointer);
    }
}

static void *const HOOKS[] = {
    [NVTX3EXT_CBID_nvtxMemHeapRegister] = register_heap,
    [NVTX3EXT_CBID_nvtxMemHeapUnregister] = unregister_heap,
    [NVTX3EXT_CBID_nvtxMemHeapReset] = reset_heap,
    [NVTX3EXT_CBID_nvtxMemRegionsRegister] = register_regions,
    [NVTX3EXT_CBID_nvtxMemRegionsResize] = resize_regions,
    [NVTX3EXT_CBID_nvtxMemRegionsUnregister] = unregister_regions,
};

// Called for each of NVTX's extensions. The slots that are left alone become no-ops.
__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *extension) {
    bool is_memory = extension && extension->moduleId == NVTX_EXT_MODULEID_MEM &&
                     extension->compatId == NVTX_EXT_COMPATID_MEM && extension->segmentsCount;
    for (size_t i = 0; is_memory && i < MIN(COUNT_OF(HOOKS), extension->segments->slotCount); i++)
        extension->segments->functionSlots[i] = (intptr_t)HOOKS[i];
    return 1;
}
