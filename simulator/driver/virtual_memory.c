// Memory made and mapped in separate steps. It is freed once it is both released and unmapped.
#include <sys/mman.h>
#include <unistd.h>

#include "simulator/driver/driver.h"

struct physical {
    CUmemAllocationProp properties;
    uint64_t bytes;
    bool is_charged;
    int references; // handles and mappings
};

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes,
                       const CUmemAllocationProp *properties, bool is_ours) {
    bool is_charged = is_ours && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (!bytes || bytes % PAGE_BYTES || (is_charged && !is_device(properties->location.id)))
        return CUDA_ERROR_INVALID_VALUE;
    if (is_charged) {
        if (device_charge(properties->location.id, SIM_BLOCKS, bytes) != CUDA_SUCCESS)
            return CUDA_ERROR_OUT_OF_MEMORY;
        books_add_requested((int64_t)bytes);
    }
    struct physical *physical = sim_zeroed(sizeof *physical);
    *physical = (struct physical){*properties, bytes, is_charged, 1};
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}

static CUresult release(struct physical *physical) {
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    if (--physical->references)
        return CUDA_SUCCESS;
    if (physical->is_charged) {
        device_refund(physical->properties.location.id, SIM_BLOCKS, physical->bytes);
        books_add_requested(-(int64_t)physical->bytes);
    }
    free(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    return TRACED(cuMemCreate, create(handle, bytes, properties, true), handle, bytes, properties,
                  flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return TRACED(cuMemRelease, release((struct physical *)handle), handle);
}

static CUresult map(CUdeviceptr address, size_t bytes, size_t offset, struct physical *physical) {
    if (!physical || offset || bytes != physical->bytes || address % PAGE_BYTES ||
        blocks_find(address))
        return CUDA_ERROR_INVALID_VALUE;
    physical->references++;
    blocks_add((struct block){address, bytes, BLOCK_MAPPED, physical->properties.location.id, NULL,
                              physical});
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    return TRACED(cuMemMap, map(address, bytes, offset, (struct physical *)handle), address, bytes,
                  offset, handle, flags);
}

// One call may cover several mappings, but never part of one.
static CUresult unmap(CUdeviceptr address, size_t bytes) {
    for (uint64_t end = address + bytes; address < end;) {
        struct block *block = blocks_find(address);
        if (!block || block->type != BLOCK_MAPPED || block->address != address ||
            address + block->bytes > end)
            return CUDA_ERROR_INVALID_VALUE;
        address += block->bytes;
        release(block->owner);
        blocks_remove(block);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    return TRACED(cuMemUnmap, unmap(address, bytes), address, bytes);
}

static CUresult retain(CUmemGenericAllocationHandle *handle, const struct block *block) {
    if (!block || block->type != BLOCK_MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    ((struct physical *)block->owner)->references++;
    return ANSWER(handle, (CUmemGenericAllocationHandle)block->owner);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    return TRACED(cuMemRetainAllocationHandle, retain(handle, blocks_find((uint64_t)address)),
                  handle, address);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    return UNTRACED((*address = addresses_reserve(bytes)) ? CUDA_SUCCESS
                                                          : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    return UNTRACED((addresses_release(address, bytes), CUDA_SUCCESS));
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    return UNTRACED(blocks_find(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    return UNTRACED(ANSWER(bytes, PAGE_BYTES));
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle) {
    return UNTRACED(ANSWER(properties, ((struct physical *)handle)->properties));
}

static CUresult export_to_file(int *file, const struct physical *physical) {
    *file = memfd_create("simgpu", MFD_CLOEXEC);
    return write(*file, physical, sizeof *physical) > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    return UNTRACED(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                        ? export_to_file(shared, (struct physical *)handle)
                        : CUDA_ERROR_NOT_SUPPORTED);
}

static CUresult import_from_file(CUmemGenericAllocationHandle *handle, int file) {
    struct physical theirs;
    if (pread(file, &theirs, sizeof theirs, 0) != sizeof theirs)
        return CUDA_ERROR_INVALID_VALUE;
    return create(handle, theirs.bytes, &theirs.properties, false);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type) {
    return TRACED(cuMemImportFromShareableHandle, import_from_file(handle, (int)(intptr_t)shared),
                  handle, shared, type);
}

CUresult cuMulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option) {
    uint64_t recommended = sim_settings()->card.multicast_bytes;
    size_t answer = option == CU_MULTICAST_GRANULARITY_RECOMMENDED ? recommended : PAGE_BYTES;
    return UNTRACED(recommended ? ANSWER(bytes, answer) : CUDA_ERROR_NOT_SUPPORTED);
}

// It is mapped like memory, but has none of its own.
CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties) {
    return UNTRACED(sim_settings()->card.multicast_bytes
                        ? create(handle, properties->size, &(CUmemAllocationProp){0}, false)
                        : CUDA_ERROR_NOT_SUPPORTED);
}
