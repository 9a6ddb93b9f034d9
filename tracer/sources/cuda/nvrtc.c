// NVRTC's compiles, in modules that link it. CUPTI knows nothing of NVRTC, so where a library
// looks it up with dlsym only the load of the result is seen.
#include <errno.h>

#include "schema/clock.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"

// As in nvrtc.h, where a program is a pointer and 0 is success.
static int (*create_program)(void **program, const char *source, const char *name, int count,
                             const char *const *headers, const char *const *header_names);
static int (*compile_program)(void *program, int count, const char *const *options);

static _Thread_local struct {
    void *program;
    uint64_t name;
    uint64_t signature;
} last_created;

static int on_create(void **program, const char *source, const char *name, int count,
                     const char *const *headers, const char *const *header_names) {
    int result = create_program(program, source, name, count, headers, header_names);
    if (!result && recorder_is_on())
        last_created =
            (typeof(last_created)){*program, record_string(name), compile_source_signature(source)};
    return result;
}

static int on_compile(void *program, int count, const char *const *options) {
    uint64_t start_ns = clock_now();
    int result = compile_program(program, count, options);
    if (result || !recorder_is_on())
        return result;
    int error = errno;
    bool is_known = program == last_created.program;
    compile_record(&(struct event){.engine = ENGINE_NVRTC,
                                   .name = is_known ? last_created.name : 0,
                                   .signature = is_known ? last_created.signature : 0,
                                   .duration_ns = clock_now() - start_ns});
    errno = error;
    return result;
}

static void attach(const struct module *module, void *handle) {
    if (module_intercept(module, handle, "nvrtcCompileProgram", on_compile,
                         (void **)&compile_program))
        module_intercept(module, handle, "nvrtcCreateProgram", on_create, (void **)&create_program);
}

const struct hook NVRTC_HOOKS[] = {{"*", "libnvrtc", attach}, {0}};
