// The calls of the job's models, and the passes that they make up.
#include "analyzer/engine/state.h"

#define MAX_CALLS 65536

// A pass is over once its backward pass has run, or one of its calls comes again: of the same
// model, or from the same line with a model that has been loaded since.
static void follow_passes(struct engine *engine, struct device_state *device, struct call_key key) {
    key.inputs = key.traits = 0;
    struct known_call *line = ROW_OF(engine->calling_lines, key);
    bool is_reloaded = device->has_loaded && device->caller == key.caller;
    device->has_loaded = false;
    device->caller = key.caller;
    if (!device->pass_tick || is_reloaded || line->value >= device->pass_tick ||
        device->backward_passes != engine->roles.backward_passes + engine->roles.is_in_backward) {
        device->pass_tick = engine->now.tick;
        engine->run.devices[key.device].passes++;
    }
    device->backward_passes = engine->roles.backward_passes + engine->roles.is_in_backward;
    line->value = engine->now.tick;
}

void play_call(struct engine *engine, const struct event *event) {
    struct summary *run = &engine->run;
    const struct stack_info *info = &run->stacks[event->stack];
    struct device_state *device = &engine->devices[event->device];
    struct call_key key = {
        event->instance, run->trace->stacks[info->module_entry].parent, (uint32_t)event->signature,
        (uint32_t)event->traits & ~(uint32_t)TRAIT_SAME_CALL, (uint32_t)event->device};
    if (info->in_recomputation || info->in_autograd)
        return;
    bool is_same = event->traits & TRAIT_SAME_CALL && device->call;
    if (is_same)
        run->calls[device->call - 1].count--;
    device->call = 0;
    if (hmgeti(engine->known_calls, key) < 0) {
        if (arrlen(run->calls) == MAX_CALLS)
            return;
        arrput(run->calls, ((struct model_calls){key, .first_tick = engine->now.tick}));
        hmput(engine->known_calls, key, arrlenu(run->calls));
    }
    if (!is_same)
        follow_passes(engine, device, key);
    device->call = (uint32_t)hmget(engine->known_calls, key);
    run->calls[device->call - 1].count++;
    hmput(engine->known_models, key.model, device->call);
}

// The first scan after a call counts: by a later one, the job may have gone on to evaluate.
void note_mode_of_call(struct engine *engine, const struct event *layer) {
    const struct known_model *model =
        engine->known_models ? hmgetp_null(engine->known_models, layer->instance) : NULL;
    struct model_calls *call = model ? &engine->run.calls[model->value - 1] : NULL;
    if (call && !call->knows_mode) {
        call->knows_mode = true;
        call->is_evaluating = layer->traits & TRAIT_EVALUATING;
    }
}
