#include "analyzer/predict/matching.h"

#include "analyzer/base/containers.h"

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

static uint64_t hash_layer(const struct summary *run, uint64_t key) {
    uint64_t hash = 0;
    const struct layer *layer = layers_find(&run->layers, key);
    for (int depth = 0; layer && layer->parent && depth < MAX_LAYER_DEPTH; depth++) {
        hash = hash_text(hash_with(hash, 0), run->trace->strings[layer->name]);
        layer = layers_find(&run->layers, layer->parent);
    }
    return hash;
}

// The backward pass has no stacks of its own. But each of its operations frees what the forward
// pass saved for it, so the last such blocks say where the pass has got to. They are summed, since
// some are freed in the order of their addresses.
struct match *matches_of(const struct summary *run, const struct schedule *schedule) {
    AUTO_FREE uint64_t *stacks = hash_stacks(run->trace);
    AUTO_FREE uint64_t *keys = zeroed_array(arrlenu(schedule->blocks), sizeof *keys);
    uint64_t landmark = 0;
    uint64_t landmark_tick = 0;
    uint64_t birth_tick = 0;
    FOR_EACH (move, schedule->moves) {
        const struct block *block = &schedule->blocks[move->block];
        uint64_t *key = &keys[move->block];
        bool is_backward = block->phase == PHASE_BACKWARD;
        if (!move->is_free) {
            birth_tick = move->tick;
            *key = hash_with(stacks[run->sites[block->site].key.stack], block->device);
            // Blocks from before the recording are in no order, and most are weights.
            if (block->phase == PHASE_BEFORE_RECORDING)
                *key = hash_with(*key, block->requested_bytes);
            if (is_backward || block->phase == PHASE_FORWARD)
                *key = hash_with(*key, is_backward ? landmark : hash_layer(run, block->layer));
        } else if (is_backward) {
            *key = hash_with(*key, block->born_tick > landmark_tick);
        } else if (block->role == ROLE_TEMPORARY && block->phase != PHASE_OPTIMIZER) {
            *key = hash_with(*key, 1);
        } else {
            landmark = *key + (landmark_tick > birth_tick ? landmark : 0);
            landmark_tick = move->tick;
        }
    }
    struct match *matches = NULL;
    FOR_EACH (move, schedule->moves) {
        if (move->is_free)
            continue;
        if (hmgeti(matches, keys[move->block]) < 0)
            hmputs(matches, (struct match){.key = keys[move->block]});
        struct match *match = hmgetp(matches, keys[move->block]);
        arrput(match->blocks, move->block);
    }
    return matches;
}

void matches_destroy(struct match *matches) {
    for (ptrdiff_t i = 0; i < hmlen(matches); i++)
        arrfree(matches[i].blocks);
    hmfree(matches);
}
