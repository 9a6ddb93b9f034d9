// Every range of addresses that the driver knows, and the queries about them.
#include <search.h>
#include <stb/stb_ds.h>

#include "simulator/driver/driver.h"

static void *tree;

static int compare(const void *left, const void *right) {
    const struct block *a = left;
    const struct block *b = right;
    if (a->address + a->bytes <= b->address)
        return -1;
    return b->address + b->bytes <= a->address;
}

void blocks_add(struct block block) {
    struct block *copy = sim_zeroed(sizeof *copy);
    *copy = block;
    tsearch(copy, &tree, compare);
}

struct block *blocks_find(uint64_t address) {
    struct block **found = tfind(&(struct block){.address = address, .bytes = 1}, &tree, compare);
    return found ? *found : NULL;
}

void blocks_remove(struct block *block) {
    contents_forget(block->address, block->bytes);
    tdelete(block, &tree, compare);
    free(block);
}

static struct block **listed;

static void list(const void *node, VISIT visit, int depth) {
    if (visit == leaf || visit == postorder)
        arrput(listed, *(struct block *const *)node);
}

void blocks_for_context(CUcontext context, void (*visit)(struct block *block)) {
    twalk(tree, list);
    for (ptrdiff_t i = 0; i < arrlen(listed); i++)
        if (listed[i]->context == context)
            visit(listed[i]);
    arrfree(listed);
}

static CUresult get_range(CUdeviceptr *base, size_t *bytes, const struct block *block) {
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = block->address;
    if (bytes)
        *bytes = block->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
    return UNTRACED(get_range(base, bytes, blocks_find(address)));
}

static CUresult get_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    const struct block *block = blocks_find(address);
    if (!block)
        return CUDA_ERROR_INVALID_VALUE;
    bool is_host = block->type == BLOCK_PINNED || block->type == BLOCK_REGISTERED;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER((unsigned *)value, is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER((unsigned *)value, block->type == BLOCK_MANAGED);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return ANSWER((CUdeviceptr *)value, block->address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return ANSWER((size_t *)value, block->bytes);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER((int *)value, block->device);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER((CUdeviceptr *)value, address);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    return UNTRACED(get_attribute(value, attribute, address));
}
