// Modules and libraries, and their kernels. A library reaches a device only when one of its
// kernels is first needed there, which can be in the middle of a launch.
#pragma once

#include "simulator/driver/driver.h"
#include "simulator/driver/image.h"

// Serves as both CUfunction and CUkernel, which the launch calls accept alike.
struct CUfunc_st {
    bool is_kernel_handle;
    bool is_loaded; // apart from its module, under that quirk
    CUmodule module;
    const char *name; // lives for ever, like the names in CUPTI's records
    struct argument *arguments;
};

CUresult module_ensure_loaded(CUmodule module);

// As image_to_cubin, and tells the tool if that took the driver's compiler.
struct cubin module_compile(const void *image);
