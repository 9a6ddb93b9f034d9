// What travels through the queue. Strings, frames and stacks go by a hash of their content, their
// key; a definition is sent before the first event that uses its key, and may be sent again.
#pragma once

#include "schema/event.h"

// Beside a Python frame's line, if nothing follows that in its function or file.
#define IS_LAST_STATEMENT (1ULL << 32)

enum message_type {
    MESSAGE_EVENT = 1,    // words: the kind, the fields that it has, then a launch's addresses
    MESSAGE_STRING,       // struct text_message: the text
    MESSAGE_PYTHON_FRAME, // struct text_message: the line; the file and the function
    MESSAGE_STACK,        // struct stack_message
    MESSAGE_NOTICE,       // struct text_message: the text
    MESSAGE_RUN_VALUE,    // struct text_message: the key and the value
    MESSAGE_DEVICE,       // struct text_message: the ordinal as key; the bytes; name and UUID
};

struct text_message {
    uint64_t key;
    uint64_t number;
    char texts[]; // two, each ending in NUL
};

// Frames run from the innermost out: return addresses, then the keys of Python frames.
struct stack_message {
    uint64_t key;
    uint32_t native_count;
    uint32_t python_count;
    uint64_t frames[];
};
