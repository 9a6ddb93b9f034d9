#include "tracer/sources/cuda/calls/nccl.h"

#include <stdatomic.h>

#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"

// The latest. An older one's buffers go to none.
#define REMEMBERED 256

struct unique_id {
    char bytes[128];
};

static _Atomic uintptr_t communicators[REMEMBERED]; // by number
static _Atomic uint64_t count;
static _Atomic uint64_t making;
static _Atomic uintptr_t in_use; // 0 if the last call made one

static uint64_t current_number(void) {
    uintptr_t communicator = in_use;
    uint64_t last = count;
    for (uint64_t number = last; communicator && number && number + REMEMBERED > last; number--)
        if (communicators[number % REMEMBERED] == communicator)
            return number;
    return communicator ? 0 : making;
}

void nccl_record_communicator(void) {
    static _Atomic uint64_t recorded;
    uint64_t number = current_number();
    if (atomic_exchange(&recorded, number) != number)
        record_event(&(struct event){.kind = EVENT_COMMUNICATOR, .handle = number});
}

#define UNPACK(...) __VA_ARGS__

// X(function, parameters, arguments). The new communicator is stored in `out`. Of several that are
// made at once, only the first is known again later.
#define MAKERS(X) \
    X(ncclCommInitRank, (uintptr_t * out, int ranks, struct unique_id id, int rank), \
      (out, ranks, id, rank)) \
    X(ncclCommInitRankConfig, \
      (uintptr_t * out, int ranks, struct unique_id id, int rank, void *config), \
      (out, ranks, id, rank, config)) \
    X(ncclCommInitRankScalable, \
      (uintptr_t * out, int ranks, int rank, int id_count, void *ids, void *config), \
      (out, ranks, rank, id_count, ids, config)) \
    X(ncclCommSplit, (void *whole, int colour, int key, uintptr_t *out, void *config), \
      (whole, colour, key, out, config)) \
    X(ncclCommShrink, \
      (void *whole, int *excluded, int excluded_count, uintptr_t *out, void *config, int flags), \
      (whole, excluded, excluded_count, out, config, flags)) \
    X(ncclCommGrow, (void *part, int ranks, void *id, int rank, uintptr_t *out, void *config), \
      (part, ranks, id, rank, out, config)) \
    X(ncclCommInitAll, (uintptr_t * out, int devices, const int *list), (out, devices, list))

#define DEFINE_MAKER(function, parameters, arguments) \
    static int (*function)(UNPACK parameters); \
    static int on_##function(UNPACK parameters) { \
        uint64_t number = begin_making(); \
        int status = function(UNPACK arguments); \
        communicators[number % REMEMBERED] = out ? *out : 0; \
        return status; \
    }

static uint64_t begin_making(void) {
    in_use = 0;
    uint64_t number = ++count;
    making = number;
    return number;
}

// X(function, the communicator's parameter). All take up to nine integers or pointers.
#define COLLECTIVES(X) \
    X(ncclAllGather, e) \
    X(ncclAllReduce, f) \
    X(ncclAlltoAll, e) \
    X(ncclBcast, e) \
    X(ncclBroadcast, f) \
    X(ncclRecv, e) \
    X(ncclReduce, g) \
    X(ncclReduceScatter, f) \
    X(ncclSend, e)

#define WORDS \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, \
        uintptr_t h, uintptr_t i
#define DEFINE_CALL(function, communicator) \
    static int (*function)(WORDS); \
    static int on_##function(WORDS) { \
        atomic_store_explicit(&in_use, communicator, memory_order_relaxed); \
        return function(a, b, c, d, e, f, g, h, i); \
    }
// Most have a twin that takes a configuration as well.
#define DEFINE_COLLECTIVE(function, communicator) \
    DEFINE_CALL(function, communicator) DEFINE_CALL(function##Config, communicator)

MAKERS(DEFINE_MAKER)
COLLECTIVES(DEFINE_COLLECTIVE)

#define INTERCEPT(function, ...) \
    module_intercept(module, handle, #function, on_##function, (void **)&(function));
#define INTERCEPT_COLLECTIVE(function, ...) INTERCEPT(function) INTERCEPT(function##Config)

static void attach(const struct module *module, void *handle) {
    if (module_imports(module, "ncclCommInitRank*") && !strstr(module->path, "libnccl.")) {
        MAKERS(INTERCEPT)
        COLLECTIVES(INTERCEPT_COLLECTIVE)
    }
}

static void *(*find_symbol)(void *library, const char *name);

#define IN_PLACE_OF(function, ...) \
    if (strcmp(name, #function) == 0 && (!(function) || (void *)(function) == found)) { \
        *(void **)&(function) = found; \
        return (void *)on_##function; \
    }

// vLLM calls NCCL through ctypes, which looks each function up in a library that it has opened.
static void *on_find_symbol(void *library, const char *name) {
    void *found = find_symbol(library, name);
    if (found && strncmp(name, "nccl", strlen("nccl")) == 0) {
        MAKERS(IN_PLACE_OF)
        COLLECTIVES(IN_PLACE_OF)
    }
    return found;
}

static void attach_to_ctypes(const struct module *module, void *handle) {
    module_intercept(module, handle, "dlsym", on_find_symbol, (void **)&find_symbol);
}

const struct hook NCCL_HOOKS[] = {
    {"*", "libnccl.", attach}, {"_ctypes.*", "libnccl.", attach_to_ctypes}, {0}};
