#include "analyzer/replay/roles.h"

static bool is_tensor(const struct event *event) {
    return event->origin == ORIGIN_POOL || event->origin == ORIGIN_STREAM_ORDERED;
}

static bool is_on_backward_thread(const struct roles *roles, const struct event *event) {
    return event->thread &&
           roles->backward_threads[event->thread % REMEMBERED_BACKWARD_THREADS] == event->thread;
}

// Only the backward pass's threads make tensors with no Python frames. They may also run Python.
void roles_follow(struct roles *roles, const struct event *event, const struct site *site) {
    if ((event->kind != EVENT_ALLOC && event->kind != EVENT_FREE) || !is_tensor(event))
        return;
    if (event->kind == EVENT_ALLOC &&
        (!event->stack || (site->in_framework && !site->has_python && !site->is_users)))
        roles->backward_threads[event->thread % REMEMBERED_BACKWARD_THREADS] = event->thread;
    if (is_on_backward_thread(roles, event)) {
        roles->is_in_backward = true;
    } else if (roles->is_in_backward && !site->in_autograd) {
        roles->is_in_backward = false;
        roles->backward_passes++;
    }
    roles->is_in_optimizer = site->in_optimizer;
    roles->stay += event->stack != roles->stack;
    roles->stack = (uint32_t)event->stack;
}

void roles_end(struct roles *roles) {
    roles->is_in_optimizer = false;
    roles->backward_passes++;
    roles->stay++;
}

static enum birthplace birthplace_of(const struct roles *roles, const struct event *event,
                                     const struct site *site) {
    if (!is_tensor(event))
        return BORN_ELSEWHERE;
    if (event->kind == EVENT_PRESENT && !site->has_python)
        return BORN_BEFORE;
    // Checkpointing runs layers again in the backward pass.
    if (is_on_backward_thread(roles, event) && !event->instance)
        return BORN_IN_BACKWARD;
    if (site->in_loading)
        return BORN_IN_LOADING;
    if (site->in_optimizer && !site->in_autograd)
        return BORN_IN_OPTIMIZER;
    return site->module_entry ? BORN_IN_LAYER : site->has_python ? BORN_IN_SCRIPT : BORN_ELSEWHERE;
}

struct upbringing roles_birth(const struct roles *roles, const struct event *event,
                              const struct site *site) {
    return (struct upbringing){roles->stay, roles->backward_passes, roles->states_named,
                               birthplace_of(roles, event, site), ROLE_OTHER};
}

enum role roles_judge(const struct roles *roles, struct upbringing upbringing,
                      enum lifetime lifetime) {
    // Newer releases take a workspace for each product, and the tracer tells only of some.
    bool is_passing = upbringing.role == ROLE_WORKSPACE && upbringing.stay == roles->stay;
    if (upbringing.role != ROLE_OTHER && !is_passing)
        return upbringing.role;
    switch (upbringing.birthplace) {
    case BORN_IN_LOADING:
        return upbringing.stay == roles->stay ? ROLE_TEMPORARY : ROLE_PARAMETER;
    case BORN_IN_BACKWARD:
        return upbringing.backward_pass == roles->backward_passes ? ROLE_TEMPORARY : ROLE_GRADIENT;
    case BORN_IN_OPTIMIZER:
        // Had it been state, the helper would have named it with the rest.
        return roles->is_in_optimizer || roles->states_named != upbringing.states_named
                   ? ROLE_TEMPORARY
                   : ROLE_OPTIMIZER_STATE;
    case BORN_IN_LAYER:
    case BORN_IN_SCRIPT:
        if (upbringing.stay == roles->stay)
            return ROLE_TEMPORARY;
        if (lifetime == LIFETIME_UNKNOWN)
            return upbringing.birthplace == BORN_IN_LAYER ? ROLE_ACTIVATION : ROLE_OTHER;
        return lifetime == LIFETIME_ONE_STEP ? ROLE_ACTIVATION : ROLE_OTHER;
    default:
        return ROLE_OTHER;
    }
}
