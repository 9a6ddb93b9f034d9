#define STB_DS_IMPLEMENTATION
#include "analyzer/base/containers.h"

#include <stdio.h>

#include "analyzer/base/exit_status.h"

static void *checked(void *memory) {
    if (!memory) {
        fputs("vramtrace: out of memory\n", stderr);
        exit(EXIT_UNUSABLE);
    }
    return memory;
}

void *resize_memory(void *memory, size_t size) {
    return checked(realloc(memory, size ?: 1));
}

void *zeroed_array(size_t count, size_t size) {
    return checked(calloc(count ?: 1, size));
}
