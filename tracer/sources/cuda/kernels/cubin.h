// The sizes of each kernel's arguments, from the `.nv.info` sections of a cubin. The layout is
// undocumented, so anything unexpected gives a kernel no arguments: reading too few is harmless,
// and reading too many can crash the job.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CUBIN_MAX_ARGUMENTS 256

struct kernel_layout {
    uint32_t count;
    uint16_t sizes[CUBIN_MAX_ARGUMENTS];
};

typedef void kernel_visitor(void *context, const char *name, const struct kernel_layout *layout);

void cubin_visit_kernels(const void *cubin, size_t size, kernel_visitor *visit, void *context);
