// What each of PyTorch's blocks is for. The helper's word is final; any other block is judged as it
// dies, by where it was made and what it outlasted.
#pragma once

#include "analyzer/engine/memory/live_block.h"

#define REMEMBERED_BACKWARD_THREADS 64

struct roles {
    uint64_t backward_threads[REMEMBERED_BACKWARD_THREADS]; // by their id, modulo the size
    bool is_in_backward;
    bool is_in_optimizer;
    uint32_t backward_passes;
    uint32_t states_named; // counts the helper's mentions of an optimizer's state
    uint32_t stack;
    uint32_t stay; // counts the job's moves from one stack to another
};

// For each allocation and free, before it takes effect.
void roles_follow(struct roles *roles, const struct event *event, const struct stack_info *stack);
// The blocks that are judged after this outlasted everything.
void roles_end(struct roles *roles);

// Sets the phase and the provenance of the block that the event makes.
void roles_note_birth(const struct roles *roles, const struct event *event,
                      const struct stack_info *stack, struct live_block *block);
// As it would be if it died now, within its step.
enum role roles_judge(const struct roles *roles, const struct live_block *block);
// Once the steps are known: an activation does not outlive its own.
void roles_settle(struct block *block, const struct loop *loop);
