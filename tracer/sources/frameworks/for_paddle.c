// The blocks inside Paddle's allocators. Each is told to its profiler, whether or not that is on,
// by constructing a RecordMemEvent.
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/pools.h"

// The last parameter's type has moved from one namespace to another.
#define EVENT_SYMBOL "_ZN6paddle8platform14RecordMemEventC1EPKvRKN3phi5PlaceEm*TracerMemEventTypeE"

// phi::Place
struct place {
    int8_t device;
    int8_t type;
};

enum {
    PLACE_CPU = 1,
    PLACE_GPU = 2
};
enum {
    CHANGE_ALLOCATE,
    CHANGE_FREE
};

static struct pool gpu_pool = {.name = "paddle"};
static struct pool cpu_pool = {.name = "paddle", .location = LOCATION_ON_HOST};
static void (*construct)(void *event, const void *address, const struct place *place, size_t bytes,
                         int change);

static void on_event(void *event, const void *address, const struct place *place, size_t bytes,
                     int change) {
    struct pool *pool = place->type == PLACE_GPU   ? &gpu_pool
                        : place->type == PLACE_CPU ? &cpu_pool
                                                   : NULL;
    if (pool && address && pool_is_recorded(pool)) {
        if (change == CHANGE_ALLOCATE)
            pool_record_block(pool, pool == &gpu_pool ? (uint8_t)place->device : 0,
                              (uint64_t)address, bytes);
        else if (change == CHANGE_FREE)
            pool_record_release((uint64_t)address);
    }
    construct(event, address, place, bytes, change);
}

// Its allocators have moved from the one library to the other.
static void attach(const struct module *module, void *handle) {
    struct module core;
    const struct module *home =
        module_named("libphi_core.so", &core) && module_imports(&core, EVENT_SYMBOL) ? &core
                                                                                     : module;
    if (!module_intercept(home, handle, EVENT_SYMBOL, on_event, (void **)&construct))
        pool_give_up(ENGINE_PADDLE);
}

const struct hook HOOKS_OF_paddle[] = {{"libpaddle.so", NULL, attach}, {0}};
