// Small macros and helpers that every part uses.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> // MIN and MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// For what runs at every event: the one is copied into its callers, and the other kept out of them.
#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// A hash of 1 to 64 bits, by Fibonacci hashing.
HOT uint64_t hash_bits(uint64_t key, unsigned bits) {
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline void free_at_scope_end(void *pointer) {
    free(*(void **)pointer);
}
#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
