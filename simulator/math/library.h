// What the simulated math libraries share. Their own headers come only in very large wheels, so
// the entry points are declared here with plain types: an enum is an int, a handle a pointer.
#pragma once

#include "schema/basics.h"
#include "simulator/math/guard.h"
#include "simulator/tool_interface.h"

enum {
    STATUS_SUCCESS = 0
};

// An entry point that changes nothing on a device that computes nothing.
#define INERT(name) \
    int name(void) { \
        return STATUS_SUCCESS; \
    }

#define DESCRIPTOR(create, destroy, Type) \
    int create(void **descriptor) { \
        *descriptor = sim_zeroed(sizeof(Type)); \
        return STATUS_SUCCESS; \
    } \
    int destroy(void *descriptor) { \
        free(descriptor); \
        return STATUS_SUCCESS; \
    }

// One that is never looked into.
#define OPAQUE_DESCRIPTOR(create, destroy) DESCRIPTOR(create, destroy, char)

#define OPAQUE_HANDLE(create, destroy) \
    int create(void **handle) { \
        *handle = sim_handle_create(1); \
        return STATUS_SUCCESS; \
    } \
    int destroy(void *handle) { \
        sim_handle_destroy(handle); \
        return STATUS_SUCCESS; \
    }

#define LIBRARY_MAX_POINTERS 16

// Launches a kernel that takes its pointers inside a struct, packed in `extra`.
CUresult library_launch(const char *kernel, CUstream stream,
                        const void *const pointers[LIBRARY_MAX_POINTERS]);

#define LAUNCH(kernel, stream, ...) \
    library_launch(kernel, stream, (const void *[LIBRARY_MAX_POINTERS]){__VA_ARGS__})
