// The tracer against NVIDIA's own headers and libraries, with no device.
#include <dlfcn.h>

#include "tests/support/job.h"
#include "tracer/sources/cuda/cupti/cupti_api.h"

SCRATCH_SUITE(nvidia);

static const char *folder_of(const char *environment) {
    return output_of(format("\"$SOURCE/tools/env\" %s | tr -d '\\n'", environment));
}

static void assert_real_cupti_is_harmless(const char *folder) {
    const char *path = output_of(format("ls '%s'/lib/libcupti.so.* | tr -d '\\n'", folder));
    void *library = dlopen(path, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
#define X(name) cr_assert(dlsym(library, #name), "%s has no " #name, path);
    CUPTI_FUNCTIONS(X)
    const char *version = output_of(
        format("sed -n 's/^#define CUPTI_API_VERSION//p' '%s/include/cupti_version.h'", folder));
    if (strtol(version, NULL, 10) >= 130300) {
        CUPTI_SHARING_FUNCTIONS(X)
    }
#undef X

    struct outcome outcome = shell(format("\"$PROGRAMS/inject\" \"$TRACER\" '%s'", path));
    assert_equal(outcome.status, 0);
    cr_assert_str_eq(outcome.out, "done\n");
    assert_lacks(outcome.err, "has no");
    assert_lacks(outcome.err, "not found");
    assert_lacks(outcome.err, "not one of");
    assert_verdict(report(), "inconclusive", 0);
}

#define VERSION(name, environment) \
    Test(nvidia, name##_has_the_layouts_and_ids_that_we_built_with) { \
        output_of( \
            format("\"$SOURCE/tests/support/same-abi\" '%s/include'", folder_of(environment))); \
    } \
    Test(nvidia, name##_has_every_symbol_and_leaves_the_program_unharmed) { \
        assert_real_cupti_is_harmless(folder_of(environment)); \
    }

VERSION(cuda_11_8, "cuda-11.8")
VERSION(cuda_12_0, "cuda-12.0")
VERSION(cuda_12_4, "cuda-12.4")
VERSION(cuda_12_9, "cuda-12.9")
VERSION(cuda_13_0, "cuda-13.0")
VERSION(cuda_13_3, "cuda-13.3")

Test(nvidia, the_newest_cupti_leaves_the_program_unharmed) {
    assert_real_cupti_is_harmless(folder_of("cuda"));
}

// With no runtime loaded to look beside, as when it is linked statically.
Test(nvidia, cupti_is_found_where_wheels_conda_and_the_toolkit_put_it) {
    const char *places[][2] = {
        {"venv/lib/python3.9/site-packages/nvidia/cuda_cupti/lib", "VIRTUAL_ENV=$PWD/venv"},
        {"conda/lib", "CONDA_PREFIX=$PWD/conda"},
        {"conda/targets/x86_64-linux/lib", "CONDA_PREFIX=$PWD/conda"},
        {"cuda/extras/CUPTI/lib64", "CUDA_HOME=$PWD/cuda"},
        {"site-packages/nvidia/cu13/lib", "TRACER=$PWD/site-packages/vramtrace/libtracer.so"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *place = places[i][0];
        const char *found = output_of(
            format("rm -rf trace.db venv conda cuda site-packages; mkdir -p %s "
                   "site-packages/vramtrace; cp \"$TRACER\" site-packages/vramtrace; "
                   "ln -s '%s/lib/libcupti.so.12' %s; unset VIRTUAL_ENV CONDA_PREFIX CUDA_PATH; "
                   "export %s; \"$PROGRAMS/inject\" \"$TRACER\" "
                   "libm.so.6 >/dev/null; "
                   "\"$BUILD/analyzer\" sql trace.db \"SELECT value FROM run WHERE key = 'cupti'\"",
                   place, folder_of("cuda-12.4"), place, places[i][1]));
        assert_contains(found, place);
    }
}

Test(nvidia, a_moved_field_would_be_noticed) {
    output_of(format("cp -r '%s/include' moved; sed -i 's/uint32_t correlationId;/int extra; &/' "
                     "moved/cupti_callbacks.h",
                     folder_of("cuda")));
    struct outcome outcome = shell("\"$SOURCE/tests/support/same-abi\" moved");
    assert_equal(outcome.status, 1);
    assert_contains(outcome.out, "launch_calls.c differs");
}
