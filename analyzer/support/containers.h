// stb_ds's arrays and hash maps. The analyzer ends with a message if memory runs out, so no caller
// checks for that.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "schema/basics.h"

void *resize_memory(void *memory, size_t size);
void *zeroed_array(size_t count, size_t size);

#define STBDS_REALLOC(context, memory, size) resize_memory(memory, size)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

#define FOR_EACH(item, array) \
    for (typeof(&*(array)) item = (array); (array) && item < (array) + arrlen(array); item++)

#define SORT(array, compare) \
    do { \
        if (array) \
            qsort(array, arrlenu(array), sizeof *(array), compare); \
    } while (0)

// One step of a hash in the manner of FNV, starting from 0.
static inline uint64_t hash_with(uint64_t hash, uint64_t value) {
    return ((hash ^ value) + 1) * 1099511628211ULL;
}

// For a comparison function: negative when `a` is the smaller.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
