// MindSpore's native code: the blocks inside its GPU pool, and the graphs that 1.x compiles by
// itself in PyNative mode, which the Python helper cannot see.
#include "schema/clock.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/common/pools.h"

#define ALIGNMENT 512
#define RELEASE_SYMBOL "_ZN9mindspore6device21DynamicMemPoolBestFit13FreeTensorMemERKPv"

// Releases add parameters to these methods. All are integers or pointers, so all six registers
// are passed on whatever they hold, and so is the result.
#define REGISTERS const void *self, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define PASS_ON self, a, b, c, d, e
typedef uintptr_t method(REGISTERS);

static struct pool pool = {.name = "mindspore", .kind = POOL_HOOKED};

// Pools of host memory inherit the same methods. The class's name is in its type_info, which the
// C++ ABI puts just before the virtual functions.
static bool is_gpu_pool(const void *self) {
    const char *const *type_info = (*(const char *const *const *const *)self)[-1];
    return type_info && strstr(type_info[1], "GPUMemoryAllocator");
}

static uintptr_t allocate(method *original, REGISTERS) {
    if (!is_gpu_pool(self))
        return original(PASS_ON);
    pool_set_growing(&pool);
    uintptr_t address = original(PASS_ON);
    pool_set_growing(NULL);
    // A MindSpore process uses one device.
    uint64_t devices = recorder_devices();
    pool_record_block(&pool, devices ? (uint32_t)__builtin_ctzll(devices) : 0, address,
                      roundup(MAX(a, 1), ALIGNMENT));
    return address;
}

static uintptr_t release(method *original, REGISTERS) {
    if (is_gpu_pool(self))
        pool_record_release(*(const uintptr_t *)a);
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
COMPILER_METHODS(DEFINE)

static void attach_pool(const struct module *module, void *handle) {
    // Allocations with no frees would all look like leaks.
    if (module_imports(module, RELEASE_SYMBOL)) {
        POOL_METHODS(INTERCEPT)
    }
}

static void attach_compiler(const struct module *module, void *handle) {
    COMPILER_METHODS(INTERCEPT)
}

const struct hook HOOKS_OF_mindspore[] = {
    {"libmindspore_gpu.so*", NULL, attach_pool},
    {"libmindspore_backend.so", NULL, attach_compiler},
    {"libmindspore.so", NULL, attach_compiler},
    {"_c_expression.*", NULL, attach_compiler},
    {0},
};
