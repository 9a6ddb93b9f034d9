// Ends a scenario when a CUDA call fails. All of CUDA's libraries use 0 for success.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
    do { \
        int status_ = (int)(call); \
        if (status_) { \
            fprintf(stderr, "%s:%d: %s failed with %d\n", __FILE__, __LINE__, #call, status_); \
            exit(1); \
        } \
    } while (0)
