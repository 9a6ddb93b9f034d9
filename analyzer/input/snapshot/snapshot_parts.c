#include "analyzer/input/snapshot/snapshot_parts.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

struct known_row {
    uint64_t key;
    uint32_t value;
};

#define GET(dict, key) pickle_get(pickle, dict, key)

void snapshot_deinit(struct torch_snapshot *snapshot) {
    pickle_deinit(&snapshot->pickle);
    hmfree(snapshot->stacks);
    hmfree(snapshot->frames);
}

struct pickled_items snapshot_list(struct torch_snapshot *snapshot, pickled list) {
    struct pickled_items items = pickle_list(&snapshot->pickle, list);
    snapshot->items_left -= MIN(items.count, snapshot->items_left);
    return snapshot->items_left ? items : (struct pickled_items){0};
}

// A script need not end in .py. Native frames have a line only if their library has debug data.
static bool is_python(const char *file, const char *function, uint64_t line) {
    const char *dot = strrchr(basename(file), '.');
    return ends_with(file, ".py") || ends_with(file, ".ipynb") || *file == '<' ||
           (line && *file && *file != '?' && !dot && !strpbrk(function, ":( "));
}

static uint32_t frame_row(struct torch_snapshot *snapshot, pickled frame) {
    const struct pickle *pickle = &snapshot->pickle;
    ptrdiff_t known = hmgeti(snapshot->frames, frame);
    if (known >= 0)
        return snapshot->frames[known].value;
    const char *file = pickle_text(pickle, GET(frame, "filename"));
    const char *function = pickle_text(pickle, GET(frame, "name"));
    uint64_t line = pickle_number(pickle, GET(frame, "line"));
    uint32_t row = is_python(file, function, line)
                       ? builder_python_frame(snapshot->builder, file, (uint32_t)line, function, "")
                       : 0;
    snapshot->has_python |= row != 0;
    if (hmlen(snapshot->frames) < MAX_IMPORTED_ROWS)
        hmput(snapshot->frames, frame, row);
    return row;
}

uint32_t snapshot_stack(struct torch_snapshot *snapshot, pickled frames) {
    uint64_t key = (uintptr_t)pickle_list(&snapshot->pickle, frames).items;
    ptrdiff_t known = hmgeti(snapshot->stacks, key);
    if (known >= 0)
        return snapshot->stacks[known].value;
    struct pickled_items list = snapshot_list(snapshot, frames);
    uint32_t stack = 0;
    for (size_t i = list.count; i-- > 0;)
        stack = builder_call(snapshot->builder, stack, frame_row(snapshot, list.items[i]));
    if (hmlen(snapshot->stacks) < MAX_IMPORTED_ROWS)
        hmput(snapshot->stacks, key, stack);
    return stack;
}

static enum action action_named(const char *name) {
    static const struct {
        const char *name;
        enum action action;
    } ACTIONS[] = {{"alloc", ACTION_ALLOC},
                   {"free_requested", ACTION_FREE},
                   {"free_completed", ACTION_FREE_COMPLETED},
                   {"free", ACTION_FREE},
                   {"segment_alloc", ACTION_SEGMENT_ALLOC},
                   {"segment_free", ACTION_SEGMENT_FREE},
                   {"segment_map", ACTION_SEGMENT_MAP},
                   {"segment_unmap", ACTION_SEGMENT_UNMAP},
                   {"oom", ACTION_OOM}};
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (*name == *ACTIONS[i].name && strcmp(name, ACTIONS[i].name) == 0)
            return ACTIONS[i].action;
    return ACTION_OTHER;
}

// In one pass over the dict, and by two letters first, since this is where the time goes.
struct history_entry snapshot_entry(const struct torch_snapshot *snapshot, pickled dict) {
    const struct pickle *pickle = &snapshot->pickle;
    struct pickled_items pairs = pickle_dict(pickle, dict);
    struct history_entry entry = {0};
    const char *name = "";
    for (size_t i = 0; i < pairs.count; i += 2) {
        const char *key = pickle_text(pickle, pairs.items[i]);
        pickled value = pairs.items[i + 1];
#define IS(name) (key[0] == (name)[0] && key[1] == (name)[1] && strcmp(key, name) == 0)
        if (IS("action"))
            entry.action = action_named(name = pickle_text(pickle, value));
        else if (IS("addr"))
            entry.address = pickle_number(pickle, value);
        else if (IS("size"))
            entry.bytes = pickle_number(pickle, value);
        else if (IS("stream"))
            entry.stream = pickle_number(pickle, value);
        else if (IS("time_us"))
            entry.time_us = pickle_number(pickle, value);
        else if (IS("frames"))
            entry.frames = value;
        else if (IS("device_free"))
            entry.device_free = pickle_number(pickle, value);
    }
    if (!entry.bytes || (entry.action != ACTION_OOM && entry.bytes > TRACE_MAX_BYTES))
        entry.action = ACTION_OTHER;
    entry.is_understood = entry.action != ACTION_OTHER || strcmp(name, "snapshot") == 0 ||
                          strcmp(name, "annotate") == 0;
    return entry;
}

// Up to PyTorch 2.0 a block has no address, and its size and frames are in its `history`.
void snapshot_blocks(struct torch_snapshot *snapshot, pickled segment,
                     struct final_block **blocks) {
    const struct pickle *pickle = &snapshot->pickle;
    struct pickled_items list = snapshot_list(snapshot, GET(segment, "blocks"));
    uint64_t address = pickle_number(pickle, GET(segment, "address"));
    for (size_t i = 0; i < list.count; i++) {
        pickled block = list.items[i];
        struct pickled_items history = pickle_list(pickle, GET(block, "history"));
        pickled last = history.count ? history.items[0] : 0;
        uint64_t bytes = pickle_number(pickle, GET(block, "size"));
        uint64_t requested =
            pickle_number(pickle, GET(block, "requested_size") ?: GET(last, "real_size"));
        if (strcmp(pickle_text(pickle, GET(block, "state")), "active_allocated") == 0 && bytes &&
            bytes <= TRACE_MAX_BYTES)
            hmputs(*blocks, ((struct final_block){address, bytes, MIN(requested ?: bytes, bytes),
                                                  pickle_number(pickle, GET(segment, "stream")),
                                                  GET(block, "frames") ?: GET(last, "frames")}));
        address += bytes;
    }
}
