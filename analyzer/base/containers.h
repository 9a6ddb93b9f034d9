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

// Lengthens an array to `count` with zeros, if it is shorter.
#define EXTEND(array, count) \
    do { \
        size_t had_ = arrlenu(array); \
        if ((count) > had_) \
            memset(arraddnptr(array, (count)-had_), 0, ((count)-had_) * sizeof *(array)); \
    } while (0)

// Gives an array that was copied as a pointer its own items.
#define UNSHARE(array) \
    do { \
        typeof(array) shared_ = (array); \
        (array) = NULL; \
        if (arrlen(shared_)) \
            memcpy(arraddnptr(array, arrlen(shared_)), shared_, \
                   arrlenu(shared_) * sizeof *shared_); \
    } while (0)

// Empties an array, and keeps its room.
#define CLEAR(array) ((array) ? stbds_header(array)->length = 0 : 0)

// The row of a hash map that has this key, which is added with zeros if there is none.
#define ROW_OF(map, wanted) \
    (hmgeti(map, wanted) < 0 ? (void)hmputs(map, (typeof(*(map))){.key = (wanted)}) : (void)0, \
     hmgetp(map, wanted))

#define SORT(array, compare) \
    do { \
        if (array) \
            qsort(array, arrlenu(array), sizeof *(array), compare); \
    } while (0)

// One step of a hash in the manner of FNV, starting from 0.
static inline uint64_t hash_with(uint64_t hash, uint64_t value) {
    return ((hash ^ value) + 1) * 1099511628211ULL;
}

// Removes the lowest bit from a set that is not empty, and returns its number.
static inline unsigned take_bit(uint64_t *bits) {
    unsigned bit = (unsigned)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return bit;
}

// For a comparison function: negative when `a` is the smaller.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
