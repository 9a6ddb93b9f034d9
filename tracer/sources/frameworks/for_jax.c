// The blocks inside the BFC allocator of JAX's CUDA plug-in, which exports none of its functions.
#include "schema/basics.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/virtual_tables.h"
#include "tracer/sources/common/bfc.h"

static struct bfc bfc = {.pool = {.name = "jax"}};

static void *on_allocate(void *allocator, size_t alignment, size_t bytes,
                         const struct bfc_attributes *attributes) {
    return bfc_allocate(&bfc, allocator, alignment, bytes, attributes);
}

static void on_deallocate(void *allocator, void *address) {
    bfc_deallocate(&bfc, allocator, address);
}

static bool hook(const struct module *module) {
    static const char *const FUNCTIONS[] = {BFC_ALLOCATE, BFC_DEALLOCATE, BFC_ALLOCATED_SIZE,
                                            BFC_MEMORY_TYPE};
    void **slots[COUNT_OF(FUNCTIONS)];
    if (!virtual_table_find(module, "_ZTVN" BFC_CLASS "E", FUNCTIONS, COUNT_OF(FUNCTIONS), slots))
        return false;
    bfc.allocate = *slots[0];
    bfc.deallocate = *slots[1];
    bfc.allocated_size = *slots[2];
    bfc.memory_type = *slots[3];
    return module_write_slot(module, slots[1], on_deallocate) &&
           module_write_slot(module, slots[0], on_allocate);
}

// A second plug-in is seen only by its segments.
static void attach(const struct module *module, void *handle) {
    (void)handle;
    if (!bfc.allocate && !hook(module))
        pool_give_up(ENGINE_JAX);
}

const struct hook HOOKS_OF_jax[] = {{"xla_cuda_plugin*", NULL, attach}, {0}};
