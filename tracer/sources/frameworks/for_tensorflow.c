// The blocks inside TensorFlow's BFC allocator, each with the operation that asked for it.
#include <dlfcn.h>

#include "schema/basics.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/bfc.h"
#include "tracer/stacks/stack.h"

#define ANNOTATION_SYMBOL \
    "_ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv"
#define LONGEST_NAME 255
#define LOWEST_ADDRESS (64 * KIB)

static struct bfc bfc = {.pool = {.name = "tensorflow"}};
static const uintptr_t *(*annotation_of_thread)(void);
static void (*execute)(void *operation, void *results, int *count, void *status);

// The annotation starts with the operation's name: a pointer, or from 2.20 a size and a pointer.
static uint64_t operation(void) {
    const uintptr_t *words = annotation_of_thread();
    bool has_size = words[0] < LOWEST_ADDRESS;
    const char *text = (const char *)words[has_size];
    if (!words[0] || (uintptr_t)text < LOWEST_ADDRESS)
        return 0;
    char name[LONGEST_NAME + 1];
    size_t size = has_size ? MIN(words[0], LONGEST_NAME) : strnlen(text, LONGEST_NAME);
    *(char *)mempcpy(name, text, size) = '\0';
    uint64_t key = ~string_key(name);
    if (!recorder_knows(key)) {
        recorder_learn(key);
        record_event(&(struct event){.kind = EVENT_LAYER,
                                     .instance = key,
                                     .name = record_string(name),
                                     .traits = TRAIT_OPERATION});
    }
    return key;
}

static void *on_allocate(void *allocator, size_t alignment, size_t bytes,
                         const struct bfc_attributes *attributes) {
    return bfc_allocate(&bfc, allocator, alignment, bytes, attributes);
}

static void on_deallocate(void *allocator, void *address) {
    bfc_deallocate(&bfc, allocator, address);
}

// A graph runs on a pool of threads, while its caller waits here.
static void on_execute(void *operation, void *results, int *count, void *status) {
    if (recorder_devices() && recorder_is_on())
        bfc.pool.dispatch_stack = stack_capture(STACK_PYTHON) ?: bfc.pool.dispatch_stack;
    execute(operation, results, count, status);
}

static void attach_pool(const struct module *module, void *handle) {
    bfc.allocated_size = dlsym(handle, BFC_ALLOCATED_SIZE);
    bfc.memory_type = dlsym(handle, BFC_MEMORY_TYPE);
    annotation_of_thread = dlsym(handle, ANNOTATION_SYMBOL);
    bfc.operation = annotation_of_thread ? operation : NULL;
    if (!bfc.allocated_size || !bfc.memory_type ||
        !module_intercept(module, handle, BFC_DEALLOCATE, on_deallocate,
                          (void **)&bfc.deallocate) ||
        !module_intercept(module, handle, BFC_ALLOCATE, on_allocate, (void **)&bfc.allocate))
        pool_give_up(ENGINE_TENSORFLOW);
}

static void attach_calls(const struct module *module, void *handle) {
    module_intercept(module, handle, "TFE_Execute", on_execute, (void **)&execute);
}

const struct hook HOOKS_OF_tensorflow[] = {
    {"libtensorflow_framework.so*", NULL, attach_pool},
    {"*_pywrap_tensorflow_*", NULL, attach_calls},
    {0},
};
