// The blocks that were alive on a device at a moment. A peak is known only afterwards, and so is a
// block's role, so marking a moment copies no blocks: each adds itself as it dies.
#pragma once

#include "analyzer/replay/outside.h"
#include "analyzer/replay/overhead.h"

// The history stops here, which bounds its memory at about 150 MiB.
#define MAX_HISTORY_TICKS 4000000

enum moment {
    MOMENT_PEAK,
    MOMENT_FAILURE,
    MOMENT_END,
    MOMENT_WISHED // the first of those in `wishes`
};

struct wished_moment {
    bool is_step;
    uint64_t step; // as it begins; from 1
    uint64_t time_ns;
};

// Is told what happens, up to the teardown. Either function may be NULL.
struct replay;
struct observer {
    void *context;
    // After the event has been played.
    void (*on_event)(void *context, const struct replay *replay, struct books *books,
                     const struct event *event);
    void (*on_block)(void *context, const struct replay *replay, const struct block *block,
                     bool is_birth, uint64_t time_ns);
};

struct wishes {
    const struct wished_moment *moments; // an stb_ds array
    bool has_history;
    const struct observer *observer;
};

// A block that has died.
struct entry {
    uint64_t address;
    uint64_t bytes;
    uint64_t requested_bytes;
    uint64_t stream;
    uint64_t layer;
    uint64_t born_tick;
    uint64_t died_tick;
    uint32_t maker;
    uint8_t device;
    uint8_t account;
    uint8_t origin;
    uint8_t role;
    uint8_t birthplace;
    uint8_t lifetime;
};

struct inventory {
    bool is_taken;
    uint64_t tick;
    uint64_t time_ns;
    uint64_t step;
    struct device_books books;
    struct outside outside;
    struct overhead overhead;
    struct entry *entries; // an stb_ds array
};

struct inventories {
    struct wishes wishes;
    bool *have_come;                            // by wished moment
    struct inventory *taken[TRACE_MAX_DEVICES]; // stb_ds arrays, by moment
    uint64_t tick;
    // If it was wished for: every block that counts as allocated, and the tick of each step's
    // start.
    struct entry *history;
    uint64_t *step_ticks;
};

void inventories_init(struct inventories *inventories, struct wishes wishes);
void inventories_deinit(struct inventories *inventories);

// Makes now the moment. The caller fills in the rest.
struct inventory *inventories_mark(struct inventories *inventories, uint32_t device, size_t moment);
void inventories_start_step(struct inventories *inventories);
void inventories_add_birth(struct inventories *inventories, struct block *block);
void inventories_add_death(struct inventories *inventories, const struct block *block,
                           enum role role, enum lifetime lifetime);

// NULL if that moment never came.
const struct inventory *inventory_at(const struct inventories *inventories, uint32_t device,
                                     size_t moment);
