#include "analyzer/engine/memory/roles.h"

static bool is_tensor(const struct event *event) {
    return event->origin == ORIGIN_POOL || event->origin == ORIGIN_STREAM_ORDERED;
}

static bool is_on_backward_thread(const struct roles *roles, const struct event *event) {
    return event->thread &&
           roles->backward_threads[event->thread % REMEMBERED_BACKWARD_THREADS] == event->thread;
}

// Only the backward pass's threads make tensors with no Python frames. They may also run Python.
void roles_follow(struct roles *roles, const struct event *event, const struct stack_info *stack) {
    if (!is_tensor(event))
        return;
    if (event->kind == EVENT_ALLOC &&
        (!event->stack || (stack->in_framework && !stack->has_python && !stack->is_users)))
        roles->backward_threads[event->thread % REMEMBERED_BACKWARD_THREADS] = event->thread;
    if (is_on_backward_thread(roles, event)) {
        roles->is_in_backward = true;
    } else if (roles->is_in_backward && !stack->in_autograd) {
        roles->is_in_backward = false;
        roles->backward_passes++;
    }
    roles->is_in_optimizer = stack->in_optimizer;
    roles->stay += event->stack != roles->stack;
    roles->stack = (uint32_t)event->stack;
}

void roles_end(struct roles *roles) {
    roles->is_in_optimizer = false;
    roles->backward_passes++;
    roles->stay++;
}

static enum phase phase_of(const struct roles *roles, const struct event *event,
                           const struct stack_info *stack) {
    if (!is_tensor(event))
        return PHASE_NONE;
    if (event->kind == EVENT_PRESENT && !stack->has_python)
        return PHASE_BEFORE_RECORDING;
    // Checkpointing runs layers again in the backward pass.
    if (is_on_backward_thread(roles, event) && !event->instance)
        return PHASE_BACKWARD;
    if (stack->in_loading)
        return PHASE_LOADING;
    if (stack->in_optimizer && !stack->in_autograd)
        return PHASE_OPTIMIZER;
    return stack->module_entry ? PHASE_FORWARD : stack->has_python ? PHASE_SCRIPT : PHASE_NONE;
}

void roles_note_birth(const struct roles *roles, const struct event *event,
                      const struct stack_info *stack, struct live_block *live) {
    live->provenance =
        (struct provenance){roles->stay, roles->backward_passes, roles->states_named};
    live->block.phase = phase_of(roles, event, stack);
    if (is_tensor(event) && stack->makes_buckets)
        live->block.role = ROLE_GRADIENT;
    else if (live->block.phase == PHASE_FORWARD && stack->gathers_shards)
        live->block.role = ROLE_PARAMETER;
}

enum role roles_judge(const struct roles *roles, const struct live_block *live) {
    struct provenance birth = live->provenance;
    // Newer releases take a workspace for each product, and the tracer tells only of some.
    bool is_passing = live->block.role == ROLE_WORKSPACE && birth.stay == roles->stay;
    if (live->block.role != ROLE_OTHER && !is_passing)
        return live->block.role;
    switch (live->block.phase) {
    case PHASE_LOADING:
        return birth.stay == roles->stay ? ROLE_TEMPORARY : ROLE_PARAMETER;
    case PHASE_BACKWARD:
        return birth.backward_pass == roles->backward_passes ? ROLE_TEMPORARY : ROLE_GRADIENT;
    case PHASE_OPTIMIZER:
        // Had it been state, a scan would have named it with the rest.
        return roles->is_in_optimizer || roles->states_named != birth.states_named
                   ? ROLE_TEMPORARY
                   : ROLE_OPTIMIZER_STATE;
    case PHASE_FORWARD:
    case PHASE_SCRIPT:
        return birth.stay == roles->stay ? ROLE_TEMPORARY : ROLE_ACTIVATION;
    default:
        return ROLE_OTHER;
    }
}

void roles_settle(struct block *block, const struct loop *loop) {
    block->lifetime = !loop_has_steps(loop) ? LIFETIME_UNKNOWN
                      : loop_step_at(loop, block->died_tick) >=
                              loop_step_at(loop, block->made_tick) + STEPS_TO_OUTLIVE
                          ? LIFETIME_STEPS
                          : LIFETIME_ONE_STEP;
    bool is_activation = block->lifetime == LIFETIME_UNKNOWN ? block->phase == PHASE_FORWARD
                                                             : block->lifetime == LIFETIME_ONE_STEP;
    if (block->role == ROLE_ACTIVATION && !is_activation)
        block->role = ROLE_OTHER;
}
