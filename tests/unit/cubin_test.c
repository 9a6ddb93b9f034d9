#include "tests/support/checks.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/kernels/kernel_layouts.h"

SCRATCH_SUITE(cubin);

struct cubin {
    char *bytes;
    size_t size;
};

// nvcc's own output for tests/unit/kernels.cu.
static struct cubin load(const char *name) {
    struct cubin cubin;
    cubin.bytes = read_file(format("%s/cubins/%s.cubin", BUILD_FOLDER, name), &cubin.size);
    kernel_layouts_load(cubin.bytes, cubin.size);
    return cubin;
}

static const char *sizes_of(const char *kernel) {
    const struct kernel_layout *layout = kernel_layouts_find(string_key(kernel));
    const char *text = layout ? "" : "unknown";
    for (uint32_t i = 0; layout && i < layout->count; i++)
        text = format("%s%s%u", text, i ? " " : "", layout->sizes[i]);
    return text;
}

Test(cubin, gives_the_argument_sizes_on_each_architecture) {
    const char *architectures[] = {"75", "90", "120"};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        struct cubin cubin = load(architectures[i]);
        cr_assert_str_eq(sizes_of("mixed"), "1 8 2 24");
        cr_assert_str_eq(sizes_of("large"), "4 20000");
        cr_assert_str_eq(sizes_of("none"), "");
        kernel_layouts_unload(cubin.bytes, cubin.size);
        cr_assert_str_eq(sizes_of("mixed"), "unknown");
    }
}

Test(cubin, reads_only_what_kernels_of_one_name_have_in_common) {
    struct cubin first = load("90");
    struct cubin second = load("namesake");
    cr_assert_str_eq(sizes_of("mixed"), "1 4");
    kernel_layouts_unload(first.bytes, first.size);
    kernel_layouts_unload(second.bytes, second.size);
    load("namesake");
    cr_assert_str_eq(sizes_of("mixed"), "8 4");
}

static void add_up_sizes(void *largest, const char *name, const struct kernel_layout *layout) {
    (void)name;
    uint64_t total = 0;
    for (uint32_t i = 0; i < layout->count; i++)
        total += layout->sizes[i];
    *(uint64_t *)largest = MAX(*(uint64_t *)largest, total);
}

Test(cubin, stays_inside_a_damaged_or_cut_cubin) {
    struct cubin cubin = load("90");
    uint64_t largest = 0;
    for (uint64_t seed = 5, round = 0; round < 3000; round++) {
        size_t size = round % 4 ? cubin.size : 1 + next_random(&seed) % cubin.size;
        AUTO_FREE char *copy = memcpy(malloc(size), cubin.bytes, size);
        for (int flips = 0; flips < 8; flips++) {
            size_t at = next_random(&seed) % size;
            copy[at] = (char)next_random(&seed);
        }
        cubin_visit_kernels(copy, size, add_up_sizes, &largest);
    }
    cr_assert(largest >= 20004 && largest <= 32764);
}
