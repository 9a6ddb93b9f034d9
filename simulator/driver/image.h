// Device code as programs hand it over (a fatbin, a cubin or PTX), turned into a cubin.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The caller frees `bytes`, which is NULL if the image was not understood.
struct cubin {
    uint8_t *bytes;
    size_t size;
    bool was_ptx;
};

struct cubin image_to_cubin(const void *image);

// Stands in for the driver's compiler: a cubin with each kernel's argument records and no code.
struct cubin ptx_to_cubin(const char *ptx);

// Records of a `.nv.info.<kernel>` section.
#define INFO_SECTION_PREFIX ".nv.info."
enum {
    INFO_FORMAT_SIZED = 4,
    INFO_ARGUMENT = 0x17,
    INFO_LARGE_ARGUMENT = 0x45,
    INFO_SIZE_SHIFT = 18
};

struct info_argument {
    uint8_t format;
    uint8_t attribute;
    uint16_t length;
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t size_word;
};

struct argument {
    uint32_t offset;
    uint32_t size;
};

// Fills an stb_ds array. False if the cubin has no such kernel.
bool cubin_find_kernel(struct cubin cubin, const char *name, struct argument **arguments);
// An stb_ds array, whose names lie in the cubin.
const char **cubin_kernel_names(struct cubin cubin);

struct variable {
    const char *name; // lies in the cubin
    uint64_t bytes;
    uint64_t address; // 0 until it is asked for
};

// Its global ones, as an stb_ds array.
struct variable *cubin_variables(struct cubin cubin);
