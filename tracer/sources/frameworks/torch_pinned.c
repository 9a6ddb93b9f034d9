#include "tracer/sources/frameworks/torch_pinned.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "schema/basics.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/python/scan/torch_objects.h"
#include "tracer/sources/common/pools.h"
#include "tracer/stacks/stack.h"

#define ALLOCATOR_SYMBOL "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE"
#define OLDER_ALLOCATOR_SYMBOL "_ZN2at4cuda23getCachingHostAllocatorEv"
#define DEVICE_IS_CUDA 1
// In a c10::Allocator's virtual table, after the two destructors.
#define ALLOCATE_SLOT 2
// A block's size and then its address come within these, after a mutex.
#define BLOCK_WORDS 8
#define REMEMBERED_BLOCKS 1021

// c10::DataPtr
struct data_pointer {
    uint64_t data;
    uint64_t deleter;
    const uint64_t *block;
    uint64_t device;
};

static struct data_pointer (*allocate)(void *allocator, size_t bytes);
static struct module library;

static uint64_t size_of(struct data_pointer pointer, size_t asked) {
    for (int i = 1; i < BLOCK_WORDS; i++)
        if (pointer.block[i] == pointer.data)
            return pointer.block[i - 1] >= asked ? pointer.block[i - 1] : 0;
    return 0;
}

static void record_owner(struct data_pointer pointer, size_t asked, bool is_new) {
    // A loop mostly gets the same blocks at the same lines, which is no news.
    static _Atomic uint64_t owners[REMEMBERED_BLOCKS];
    uint64_t stack = stack_capture(STACK_PYTHON_OR_NATIVE);
    uint64_t owner = stack ^ pointer.data;
    uint64_t bytes = size_of(pointer, asked);
    if (atomic_exchange(&owners[pointer.data % REMEMBERED_BLOCKS], owner) == owner || is_new ||
        !bytes)
        return;
    struct event event = {
        .kind = EVENT_FREE, .origin = ORIGIN_PINNED, .stack = stack, .address = pointer.data};
    record_event(&event);
    event.kind = EVENT_ALLOC;
    event.device = first_device();
    event.bytes = bytes;
    record_event(&event);
}

static struct data_pointer on_allocate(void *allocator, size_t bytes) {
    uint64_t before = driver_blocks_of_thread().count;
    struct data_pointer pointer = allocate(allocator, bytes);
    if (!recorder_is_on() || !pointer.data || !pointer.block ||
        !module_holds(&library, pointer.deleter))
        return pointer;
    bool is_new = driver_blocks_of_thread().count != before;
    torch_objects_set_pinned_deleter(pointer.deleter);
    record_owner(pointer, bytes, is_new);
    if (is_new)
        scan_schedule_follow(1);
    return pointer;
}

void torch_pinned_attach(const struct module *module, void *handle) {
    void ***(*find)(int8_t device_type) =
        dlsym(handle, ALLOCATOR_SYMBOL) ?: dlsym(handle, OLDER_ALLOCATOR_SYMBOL);
    void ***allocator = find ? find(DEVICE_IS_CUDA) : NULL;
    // Up to PyTorch 2.3 the class has the second name.
    if (!allocator || !module_holds(module, (uintptr_t)*allocator) ||
        !(strstr(class_name_of(allocator), "CachingHostAllocator") ||
          strstr(class_name_of(allocator), "CUDAHostAllocatorWrapper")))
        return;
    library = *module;
    allocate = (*allocator)[ALLOCATE_SLOT];
    module_write_slot(module, &(*allocator)[ALLOCATE_SLOT], on_allocate);
}
