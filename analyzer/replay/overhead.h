// What a device holds beyond the job's blocks, from the readings that were taken around each cause.
// A change that no cause accounts for stays unexplained.
#pragma once

#include "analyzer/replay/books.h"

// The driver takes a card's memory a page at a time.
#define PAGE_BYTES (2 * MIB)

struct overhead {
    // Of the blocks, at all times.
    int64_t rounding_bytes; // the rest of the driver's pages that they touch
    int64_t managed_bytes;  // which need not be on the device at all

    // As of the last reading.
    bool is_read;
    bool knows_others;
    bool knows_context;
    int64_t other_process_bytes;
    int64_t driver_bytes;
    int64_t total_bytes;
    int64_t hidden_bytes; // the job's, less its blocks
    int64_t charged_bytes[CHARGE_LIMIT];
};

// The driver's pages that more than one block could lie in.
struct pages {
    struct shared_page *shared;
};

void pages_deinit(struct pages *pages);

void overhead_follow_block(struct overhead *overhead, struct pages *pages,
                           const struct block *block, bool is_birth);

enum context_state {
    CONTEXT_UNSEEN, // the driver's calls were not recorded
    CONTEXT_ABSENT,
    CONTEXT_ALIVE
};

void overhead_read(struct overhead *overhead, const struct event *reading,
                   const struct device_books *books, enum context_state context);

// What the job's blocks take of the device.
int64_t overhead_block_bytes(const struct overhead *overhead, const struct device_books *books);
