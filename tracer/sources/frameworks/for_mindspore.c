// MindSpore's native code: the blocks inside its pools, the queues on which PyNative mode runs
// operators, and the graphs that 1.x compiles by itself there, which the Python helper cannot see.
#include <stdatomic.h>

#include "schema/clock.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/common/tasks.h"

#define ALIGNMENT 512
// In an AsyncTask's virtual table, after the two destructors.
#define RUN_SLOT 2
#define MAX_TASK_CLASSES 256
#define RELEASE_SYMBOL "_ZN9mindspore6device21DynamicMemPoolBestFit13FreeTensorMemERKPv"

// Releases add parameters to these methods. All are integers or pointers, so all six registers
// are passed on whatever they hold, and so is the result.
#define REGISTERS const void *self, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define PASS_ON self, a, b, c, d, e
typedef uintptr_t method(REGISTERS);

static struct pool gpu_pool = {.name = "mindspore"};
static struct pool cpu_pool = {.name = "mindspore", .location = LOCATION_ON_HOST};

static struct task_class {
    method **_Atomic table;
    method *_Atomic run;
} task_classes[MAX_TASK_CLASSES];

// NULL unless it is recorded. Pools of all kinds of memory inherit the same methods.
static struct pool *pool_of(const void *self) {
    const char *name = class_name_of(self);
    struct pool *pool = strstr(name, "GPUMemoryAllocator") ? &gpu_pool
                        : strstr(name, "CPUMemoryPool")    ? &cpu_pool
                                                           : NULL;
    return pool && pool_is_recorded(pool) ? pool : NULL;
}

static uintptr_t allocate(method *original, REGISTERS) {
    struct pool *pool = pool_of(self);
    if (!pool)
        return original(PASS_ON);
    pool_set_growing(pool);
    uintptr_t address = original(PASS_ON);
    pool_set_growing(NULL);
    pool_record_block(pool, first_device(), address, roundup(MAX(a, 1), ALIGNMENT));
    return address;
}

static uintptr_t release(method *original, REGISTERS) {
    if (pool_of(self))
        pool_record_release(*(const uintptr_t *)a);
    return original(PASS_ON);
}

// Its place, or the first that is empty. NULL if all are taken.
static struct task_class *class_with(method **table) {
    for (size_t i = 0; i < MAX_TASK_CLASSES; i++) {
        struct task_class *class =
            &task_classes[((uintptr_t)table / sizeof *table + i) % MAX_TASK_CLASSES];
        if (!class->table || class->table == table)
            return class;
    }
    return NULL;
}

static uintptr_t on_run(REGISTERS) {
    task_enter((uintptr_t)self);
    return class_with(*(method * *const *)self)->run(PASS_ON);
}

// A queue's own loop is inlined, so each class of task is hooked as its first is queued.
static uintptr_t push(method *original, REGISTERS) {
    method **const *task = *(method * *const *const *)a;
    struct task_class *class = task ? class_with(*task) : NULL;
    struct module home;
    if (class && !class->table &&
        atomic_compare_exchange_strong(&class->table, &(method **){NULL}, *task) &&
        module_at((uintptr_t)*task, &home)) {
        class->run = (*task)[RUN_SLOT];
        module_write_slot(&home, (void **)&(*task)[RUN_SLOT], on_run);
    }
    pool_note_task(&cpu_pool, (uintptr_t)task);
    return original(PASS_ON);
}

static uintptr_t run_graph(method *original, REGISTERS) {
    if (recorder_is_on())
        record_event(&(struct event){.kind = EVENT_GRAPH_RUN, .stack = task_stack()});
    return original(PASS_ON);
}

struct open_compile {
    uint64_t start_ns;
    enum compile_outcome outcome;
};

static void end_compile(const struct open_compile *compile) {
    compile_end(&(struct event){.engine = ENGINE_MINDSPORE,
                                .outcome = compile->outcome,
                                .duration_ns = clock_now() - compile->start_ns});
}

static uintptr_t compile(method *original, REGISTERS) {
    if (compile_is_under_way() || !recorder_turn_on())
        return original(PASS_ON);
    compile_begin(ENGINE_MINDSPORE);
    // It also ends if the compiler throws.
    __attribute__((cleanup(end_compile))) struct open_compile open = {clock_now(),
                                                                      COMPILE_ABANDONED};
    uintptr_t result = original(PASS_ON);
    open.outcome = COMPILE_DONE;
    return result;
}

// X(name, symbol, handler). A virtual method is also reached through a thunk.
#define POOL_METHODS(X) \
    X(allocate, "_ZN9mindspore6device21DynamicMemPoolBestFit14AllocTensorMemEm*", allocate) \
    X(allocate_thunk, "_ZTv*_N9mindspore6device21DynamicMemPoolBestFit14AllocTensorMemEm*", \
      allocate) \
    X(release, RELEASE_SYMBOL, release) \
    X(release_thunk, "_ZTv*_N9mindspore6device21DynamicMemPoolBestFit13FreeTensorMemERKPv", release)
#define QUEUE_METHODS(X) \
    X(push, "_ZN9mindspore7runtime11AsyncRQueue4PushERKSt10shared_ptrINS0_9AsyncTaskEE", push)
#define RUNNER_METHODS(X) \
    X(run_graph, \
      "_ZN9mindspore7runtime14GraphScheduler3RunEPNS0_8ActorSetERK*ENS0_" \
      "22GraphExecutionStrategyE", \
      run_graph)
#define COMPILER_METHODS(X) \
    X(compile_graphs, "_ZN9mindspore7compile*MindRTBackend*13CompileGraphsERKSt10shared_ptr*", \
      compile) \
    X(compile_segment, "_ZN9mindspore7session12SessionBasic12CompileGraphERKSt10shared_ptr*", \
      compile)

#define DEFINE(name, symbol, handler) \
    static method *original_##name; \
    static uintptr_t on_##name(REGISTERS) { \
        return handler(original_##name, PASS_ON); \
    }
#define INTERCEPT(name, symbol, handler) \
    module_intercept(module, handle, symbol, on_##name, (void **)&original_##name);

POOL_METHODS(DEFINE)
QUEUE_METHODS(DEFINE)
RUNNER_METHODS(DEFINE)
COMPILER_METHODS(DEFINE)

static void attach_pool(const struct module *module, void *handle) {
    // Allocations with no frees would all look like leaks.
    if (module_imports(module, RELEASE_SYMBOL)) {
        POOL_METHODS(INTERCEPT)
    }
}

static void attach_gpu_pool(const struct module *module, void *handle) {
    attach_pool(module, handle);
    if (!original_allocate && !original_allocate_thunk)
        pool_give_up(ENGINE_MINDSPORE);
}

static void attach_queues(const struct module *module, void *handle) {
    QUEUE_METHODS(INTERCEPT)
}

static void attach_runner(const struct module *module, void *handle) {
    RUNNER_METHODS(INTERCEPT)
}

static void attach_compiler(const struct module *module, void *handle) {
    COMPILER_METHODS(INTERCEPT)
}

const struct hook HOOKS_OF_mindspore[] = {
    {"libmindspore_gpu.so*", NULL, attach_gpu_pool},
    {"libmindspore_cpu.so", NULL, attach_pool},
    {"libmindspore_runtime_pipeline.so", NULL, attach_queues},
    {"libmindspore_ms_backend.so", NULL, attach_runner},
    {"libmindspore_backend.so", NULL, attach_compiler},
    {"libmindspore.so", NULL, attach_compiler},
    {"_c_expression.*", NULL, attach_compiler},
    {0},
};
