// The one way to read untrusted bytes. A read past the end gives 0 and marks the cursor failed,
// so a caller may read a whole record and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

// Splits off the next `size` bytes as a cursor of their own.
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor->left) {
        *cursor = (struct cursor){.failed = true};
        return *cursor;
    }
    struct cursor part = {.at = cursor->at, .left = size};
    cursor->at += size;
    cursor->left -= size;
    return part;
}

static inline struct cursor cursor_slice(struct cursor whole, uint64_t offset, uint64_t size) {
    cursor_take(&whole, offset);
    return cursor_take(&whole, size);
}

static inline bool cursor_read(struct cursor *cursor, void *value, size_t size) {
    struct cursor part = cursor_take(cursor, size);
    if (part.failed)
        memset(value, 0, size);
    else
        memcpy(value, part.at, size);
    return !part.failed;
}

// An unsigned LEB128 number.
static inline uint64_t cursor_varint(struct cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    *cursor = (struct cursor){.failed = true};
    return 0;
}
