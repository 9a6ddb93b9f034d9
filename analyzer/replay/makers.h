// What each place in the program has made, and still holds. A maker is a stack on a device, making
// one kind of thing.
#pragma once

#include "analyzer/replay/series.h"
#include "schema/event.h"

// What a maker makes: an object type, or blocks.
#define MAKES_BLOCKS OBJECT_LIMIT

#define RECENT_MAKERS 8192

struct maker_key {
    uint32_t stack;
    // Where to say it was made. For a thread with none of the user's frames, that is borrowed from
    // the Python code that was running on another.
    uint32_t shown_stack;
    uint8_t device;
    uint8_t makes;
    uint8_t origin;
    uint8_t padding; // keys are hashed whole
};

struct maker {
    struct maker_key key;
    struct series held; // bytes, or a count of objects
    uint64_t level;     // the same, but it goes on after the phase
    uint64_t count;     // blocks or objects held when the phase ended
    uint64_t floor;     // in a fold, the least that it really held
    uint64_t peak_before_phase;
    bool only_loads; // it made a model's weights, all before any layer was called
    bool was_abandoned;
};

struct makers {
    struct maker *all;              // an stb_ds map, whose indices are the makers' ids
    uint32_t recent[RECENT_MAKERS]; // by stack, as a first guess
    struct windows windows;
    bool phase_has_begun;
};

void makers_deinit(struct makers *makers);

uint32_t makers_find(struct makers *makers, struct maker_key key);
void makers_change(struct makers *makers, uint32_t id, uint64_t amount, bool is_gain);

// Floors are set between these two.
void makers_clear_floors(struct makers *makers);
void makers_apply_floors(struct makers *makers);
