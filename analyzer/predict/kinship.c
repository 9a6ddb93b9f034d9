#include "analyzer/predict/kinship.h"

#include "analyzer/support/containers.h"

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = hash_with(hash, (unsigned char)*text);
    return hash;
}

// By the files' names alone, since the runs may have been made in different folders.
static uint64_t *hash_stacks(const struct trace *trace) {
    uint64_t *hashes = zeroed_array(trace->stack_count, sizeof *hashes);
    for (uint32_t stack = 1; stack < trace->stack_count; stack++) {
        const struct frame *frame = innermost_frame(trace, stack);
        uint64_t hash =
            hash_with(hashes[trace->stacks[stack].parent], frame->line ?: frame->offset);
        // Generated code has a new file's name in each run.
        hashes[stack] =
            hash_text(hash, frame_is_users(frame) ? basename(frame->file) : frame->function);
    }
    return hashes;
}

static uint64_t hash_layer(const struct replay *stock, uint64_t key) {
    uint64_t hash = 0;
    const struct layer *layer = layers_find(&stock->layers, key);
    for (int depth = 0; layer && layer->parent && depth < MAX_LAYER_DEPTH; depth++) {
        hash = hash_text(hash_with(hash, 0), stock->trace->strings[layer->name]);
        layer = layers_find(&stock->layers, layer->parent);
    }
    return hash;
}

// The backward pass has no stacks of its own. But each of its operations frees what the forward
// pass saved for it, so the last such blocks say where the pass has got to. They are summed, since
// some are freed in the order of their addresses.
struct kin *kinship_of(const struct replay *stock, const struct schedule *schedule) {
    AUTO_FREE uint64_t *stacks = hash_stacks(stock->trace);
    AUTO_FREE uint64_t *keys = zeroed_array(arrlenu(schedule->entries), sizeof *keys);
    uint64_t landmark = 0;
    uint64_t landmark_tick = 0;
    uint64_t birth_tick = 0;
    FOR_EACH (move, schedule->moves) {
        const struct entry *entry = &schedule->entries[move->entry];
        uint64_t *key = &keys[move->entry];
        bool is_backward = entry->birthplace == BORN_IN_BACKWARD;
        if (!move->is_free) {
            birth_tick = move->tick;
            *key = hash_with(stacks[stock->makers.all[entry->maker].key.stack], entry->device);
            // Blocks from before the recording are in no order, and most are weights.
            if (entry->birthplace == BORN_BEFORE)
                *key = hash_with(*key, entry->requested_bytes);
            if (is_backward || entry->birthplace == BORN_IN_LAYER)
                *key = hash_with(*key, is_backward ? landmark : hash_layer(stock, entry->layer));
        } else if (is_backward) {
            *key = hash_with(*key, entry->born_tick > landmark_tick);
        } else if (entry->role == ROLE_TEMPORARY && entry->birthplace != BORN_IN_OPTIMIZER) {
            *key = hash_with(*key, 1);
        } else {
            landmark = *key + (landmark_tick > birth_tick ? landmark : 0);
            landmark_tick = move->tick;
        }
    }
    struct kin *kinship = NULL;
    FOR_EACH (move, schedule->moves) {
        if (move->is_free)
            continue;
        if (hmgeti(kinship, keys[move->entry]) < 0)
            hmputs(kinship, (struct kin){.key = keys[move->entry]});
        struct kin *kin = hmgetp(kinship, keys[move->entry]);
        arrput(kin->entries, move->entry);
    }
    return kinship;
}

void kinship_destroy(struct kin *kinship) {
    for (ptrdiff_t i = 0; i < hmlen(kinship); i++)
        arrfree(kinship[i].entries);
    hmfree(kinship);
}
