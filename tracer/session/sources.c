// The table of sources. They are registered as the tracer loads, since a framework can reach it
// before CUDA does. That starts nothing.
#include "schema/basics.h"
#include "tracer/core/hooks.h"
#include "tracer/core/recorder.h"
#include "tracer/python/helper.h"
#include "tracer/session/session.h"
#include "tracer/sources/helper_methods.h"

extern const struct hook EXIT_HOOKS[], NVRTC_HOOKS[], LIBRARY_HANDLE_HOOKS[], NCCL_HOOKS[];
// A framework may have no C file.
#define X(NAME, key, ...) extern const struct hook HOOKS_OF_##key[] __attribute__((weak));
FRAMEWORKS(X)
#undef X

static const struct hook *const HOOKS[] = {
#define X(NAME, key, ...) HOOKS_OF_##key,
    FRAMEWORKS(X)
#undef X
        EXIT_HOOKS,
    NVRTC_HOOKS, LIBRARY_HANDLE_HOOKS, NCCL_HOOKS};

__attribute__((constructor)) static void register_sources(void) {
    recorder_register_starter(session_start);
    helper_register(NATIVE_METHODS);
    for (size_t i = 0; i < COUNT_OF(HOOKS); i++)
        hooks_register(HOOKS[i]);
}
