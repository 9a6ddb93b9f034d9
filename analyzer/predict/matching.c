#include "analyzer/predict/matching.h"

#include "analyzer/base/containers.h"

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = hash_with(hash, (unsigned char)*text);
    return hash;
}

// By the files' names alone, since the runs may have been made in different folders. Generated code
// has a new file's name in each run.
static uint64_t hash_function(const struct frame *frame) {
    return hash_text(hash_text(0, frame_is_users(frame) ? basename(frame->file) : ""),
                     frame->function);
}

static uint64_t hash_line(const struct frame *frame) {
    return hash_with(hash_function(frame), frame->line ?: frame->offset);
}

// A function has moved if most of its lines are missing from one of the runs.
struct moved_function *find_moved_functions(const struct summary *const *runs) {
    struct line_count {
        uint64_t key;
        uint64_t function;
        ptrdiff_t last_run;
        ptrdiff_t runs;
    } *lines = NULL;
    for (ptrdiff_t run = 0; run < arrlen(runs); run++) {
        for (size_t i = 0; i < runs[run]->trace->frame_count; i++) {
            const struct frame *frame = &runs[run]->trace->frames[i];
            uint64_t key = hash_line(frame);
            struct line_count *line = ROW_OF(lines, key);
            *line = (struct line_count){key, hash_function(frame), run + 1,
                                        line->runs + (line->last_run != run + 1)};
        }
    }
    struct moved_function *functions = NULL;
    for (ptrdiff_t i = 0; i < hmlen(lines); i++)
        ROW_OF(functions, lines[i].function)->value += lines[i].runs < arrlen(runs) ? 1 : -1;
    hmfree(lines);
    return functions;
}

static uint64_t *hash_stacks(const struct trace *trace, struct moved_function *moved) {
    uint64_t *hashes = zeroed_array(trace->stack_count, sizeof *hashes);
    for (uint32_t stack = 1; stack < trace->stack_count; stack++) {
        const struct frame *frame = innermost_frame(trace, stack);
        uint64_t function = hash_function(frame);
        hashes[stack] =
            hash_with(hashes[trace->stacks[stack].parent],
                      moved && hmget(moved, function) > 0 ? function : hash_line(frame));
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
struct match *matches_of(const struct summary *run, struct moved_function *moved) {
    struct schedule schedule = schedule_of(run->history);
    AUTO_FREE uint64_t *stacks = hash_stacks(run->trace, moved);
    AUTO_FREE uint64_t *keys = zeroed_array(arrlenu(schedule.blocks), sizeof *keys);
    uint64_t landmark = 0;
    uint64_t landmark_tick = 0;
    uint64_t birth_tick = 0;
    FOR_EACH (move, schedule.moves) {
        const struct block *block = &schedule.blocks[move->block];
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
    uint32_t pass = 1;
    bool was_backward = false;
    FOR_EACH (move, schedule.moves) {
        if (move->is_free)
            continue;
        bool is_backward = schedule.blocks[move->block].phase == PHASE_BACKWARD;
        pass += was_backward && !is_backward;
        was_backward = is_backward;
        if (hmgeti(matches, keys[move->block]) < 0)
            hmputs(matches, (struct match){.key = keys[move->block]});
        struct match *match = hmgetp(matches, keys[move->block]);
        if (match->last_pass != pass)
            arrput(match->starts, (uint32_t)arrlen(match->blocks));
        match->last_pass = pass;
        arrput(match->blocks, move->block);
    }
    arrfree(schedule.moves);
    return matches;
}

const uint32_t *match_block(const struct match *match, size_t pass, size_t place) {
    if (pass >= arrlenu(match->starts))
        return NULL;
    size_t end =
        pass + 1 < arrlenu(match->starts) ? match->starts[pass + 1] : arrlenu(match->blocks);
    return match->starts[pass] + place < end ? &match->blocks[match->starts[pass] + place] : NULL;
}

double matches_difference(const struct match *first, struct match *second) {
    size_t common = 0;
    for (ptrdiff_t i = 0; second && i < hmlen(first); i++)
        common += hmgeti(second, first[i].key) >= 0;
    return 1 - (double)common / (double)MAX(MAX(hmlenu(first), hmlenu(second)), 1);
}

void matches_destroy(struct match *matches) {
    for (ptrdiff_t i = 0; i < hmlen(matches); i++) {
        arrfree(matches[i].blocks);
        arrfree(matches[i].starts);
    }
    hmfree(matches);
}
