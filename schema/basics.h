// Small macros that every part uses.
#pragma once

#include <stdlib.h>
#include <sys/param.h> // MIN and MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline void free_at_scope_end(void *pointer) {
    free(*(void **)pointer);
}
#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
