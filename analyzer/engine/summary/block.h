// Blocks of memory, and a device's totals of them. Each byte is counted once: a pool's segments are
// reserved and its blocks allocated; virtual memory counts however often it is mapped.
#pragma once

#include "schema/basics.h"
#include "schema/event.h"

enum account {
    ACCOUNT_POOL,       // allocated, inside one of PyTorch's segments
    ACCOUNT_SEGMENT,    // reserved
    ACCOUNT_OTHER_POOL, // the same two, for all other pools
    ACCOUNT_OTHER_SEGMENT,
    ACCOUNT_DIRECT,         // allocated and reserved
    ACCOUNT_STREAM_ORDERED, // allocated, inside a pool of the driver's
    // What NVIDIA's libraries keep on a framework's behalf. The framework's own figures leave it
    // out, and so do ours.
    ACCOUNT_FRAMEWORK_LIBRARY,
    ACCOUNT_PINNED,
    ACCOUNT_HOST_POOL, // inside a pool of host memory
    ACCOUNT_IMPORTED,
    ACCOUNT_MANAGED, // in a simulation; a full card pages it to the host, so it is not needed there
    ACCOUNT_UNMAPPED, // a pool's block with no memory behind it
    ACCOUNT_LIMIT
};

// What the job was doing when it made a tensor.
enum phase {
    PHASE_NONE,             // it is not a tensor
    PHASE_BEFORE_RECORDING, // and nothing says where
    PHASE_LOADING,
    PHASE_FORWARD, // inside a layer
    PHASE_SCRIPT,  // outside any
    PHASE_BACKWARD,
    PHASE_OPTIMIZER
};

enum lifetime {
    LIFETIME_UNKNOWN, // the run has no steps
    LIFETIME_ONE_STEP,
    LIFETIME_STEPS
};

// A use this soon after a block's birth is what filled it.
#define FILLING_TICKS 16ULL

struct block {
    uint64_t address; // for virtual memory, where it was last mapped
    uint64_t bytes;
    uint64_t requested_bytes;
    uint64_t stream;
    uint64_t layer;
    uint64_t made_tick;
    uint64_t born_tick;     // later, if it has changed its account since
    uint64_t died_tick;     // after all others, for one that is alive at the end
    uint64_t last_use_tick; // 0 if it was seen in no launch or copy
    uint32_t site;
    uint32_t shape;        // a row of `strings`
    uint32_t communicator; // NCCL's last, as it was made; from 1
    uint32_t first_use;    // a kernel or a copy, as in site.h
    uint32_t call;         // of the model that made it: 1 + its place among the summary's, or 0
    // These two are from the last scan that met it, and 0 if none did.
    uint32_t holder; // 1 + its place among the summary's
    uint8_t traits;
    uint8_t device;
    uint8_t account;
    uint8_t origin;
    uint8_t role;
    uint8_t phase;
    uint8_t lifetime;
    bool is_filled_at_once; // so its first use is what made it
    bool is_captured;       // made while a CUDA graph was being captured
};

static inline bool counts_as_allocated(enum account account) {
    return account == ACCOUNT_POOL || account == ACCOUNT_OTHER_POOL || account == ACCOUNT_DIRECT ||
           account == ACCOUNT_STREAM_ORDERED;
}

static inline bool is_allocated(const struct block *block) {
    return counts_as_allocated(block->account);
}

static inline bool is_pinned(enum origin origin) {
    return origin == ORIGIN_PINNED || origin == ORIGIN_VIRTUAL_HOST;
}

static inline bool is_segment(const struct block *block) {
    return block->account == ACCOUNT_SEGMENT || block->account == ACCOUNT_OTHER_SEGMENT;
}

struct usage {
    uint64_t bytes[ACCOUNT_LIMIT];
    uint64_t driver_pool_bytes;
    uint64_t library_bytes; // of the direct blocks, those that one of NVIDIA's libraries took
};

static inline uint64_t usage_allocated(const struct usage *usage) {
    return usage->bytes[ACCOUNT_POOL] + usage->bytes[ACCOUNT_OTHER_POOL] +
           usage->bytes[ACCOUNT_DIRECT] + usage->bytes[ACCOUNT_STREAM_ORDERED];
}

static inline uint64_t usage_reserved(const struct usage *usage) {
    return MAX(usage->bytes[ACCOUNT_SEGMENT], usage->bytes[ACCOUNT_POOL]) +
           MAX(usage->bytes[ACCOUNT_OTHER_SEGMENT], usage->bytes[ACCOUNT_OTHER_POOL]) +
           usage->bytes[ACCOUNT_DIRECT] +
           MAX(usage->driver_pool_bytes, usage->bytes[ACCOUNT_STREAM_ORDERED]);
}

static inline bool is_weight(const struct block *block) {
    return block->role == ROLE_PARAMETER || block->role == ROLE_FROZEN;
}
