// The parts of a PyTorch memory snapshot, whichever release's layout it has.
#pragma once

#include "analyzer/input/common/builder.h"
#include "analyzer/input/snapshot/pickle_values.h"

struct torch_snapshot {
    struct pickle pickle;
    struct builder *builder;
    struct known_row *stacks; // by a list's items
    struct known_row *frames; // by a frame's dict
    uint64_t items_left;      // to look at: references could make a small file endless
    bool has_python;
};

void snapshot_deinit(struct torch_snapshot *snapshot);

// The items of a list, or none once the snapshot has given more than its size can explain.
struct pickled_items snapshot_list(struct torch_snapshot *snapshot, pickled list);

// The row for a list of frames. Only Python's are kept.
uint32_t snapshot_stack(struct torch_snapshot *snapshot, pickled frames);

enum action {
    ACTION_OTHER,
    ACTION_ALLOC,
    ACTION_FREE,
    ACTION_FREE_COMPLETED,
    ACTION_SEGMENT_ALLOC,
    ACTION_SEGMENT_FREE,
    ACTION_SEGMENT_MAP,
    ACTION_SEGMENT_UNMAP,
    ACTION_OOM
};

// An entry of a device's history. Its size is what was asked for, and its time 0 if it has none.
struct history_entry {
    enum action action;
    uint64_t address;
    uint64_t bytes;
    uint64_t stream;
    uint64_t time_us;
    uint64_t device_free;
    pickled frames;
    bool is_understood;
};

struct history_entry snapshot_entry(const struct torch_snapshot *snapshot, pickled entry);

struct final_block {
    uint64_t key; // its address
    uint64_t bytes;
    uint64_t requested;
    uint64_t stream;
    pickled frames;
};

// Adds a segment's live blocks to an stb_ds map.
void snapshot_blocks(struct torch_snapshot *snapshot, pickled segment, struct final_block **blocks);
