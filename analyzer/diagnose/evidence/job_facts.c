#include "analyzer/diagnose/evidence/job_facts.h"

#define TEXT(...) text_format(texts, __VA_ARGS__)

static uint64_t run_number(const struct summary *run, const char *key) {
    return strtoull(trace_run_value(run->trace, key) ?: "", NULL, 10);
}

uint64_t setting_of(const struct summary *run, const char *name) {
    const char *at = strstr(trace_run_value(run->trace, RUN_SETTINGS) ?: "", name);
    return at && at[strlen(name)] == '=' ? strtoull(at + strlen(name) + 1, NULL, 10) : 0;
}

bool is_batch_size_overridden(const struct summary *run) {
    return run_number(run, RUN_BATCH_SIZE) > run_number(run, RUN_BATCH_SETTING);
}

static bool has_checkpointed(const struct summary *run) {
    FOR_EACH (site, run->sites)
        if (run->stacks[site->key.stack].in_checkpoint)
            return true;
    return false;
}

const struct layer *idle_checkpointing(const struct live_tensors *live) {
    const struct summary *run = live->run;
    if (!live->call || !(live->call->key.traits & TRAIT_GRADIENTS) || has_checkpointed(run))
        return NULL;
    FOR_EACH (block, live->blocks) {
        const struct layer *layer =
            block->phase == PHASE_FORWARD ? layers_repeated(&run->layers, block->layer) : NULL;
        for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++) {
            if (layer->has_checkpointing)
                return layer;
            layer = layers_find(&run->layers, layer->parent);
        }
    }
    return NULL;
}

static void add_state(const struct live_tensors *live, enum role role, const char *name,
                      struct job_facts *facts, struct texts *texts) {
    ptrdiff_t first = arrlen(facts->state);
    FOR_EACH (block, live->blocks) {
        if (block->role != role)
            continue;
        struct shape shape = shape_of(live->run, block);
        ptrdiff_t at = first;
        while (at < arrlen(facts->state) && strcmp(facts->state[at].dtype, shape.dtype) != 0)
            at++;
        if (at == arrlen(facts->state))
            arrput(facts->state, ((struct typed_bytes){TEXT("%s", shape.dtype), name, 0}));
        facts->state[at].bytes += (int64_t)block->bytes;
    }
}

// "1.0 GiB of float32 and 2.0 GiB of bfloat16", without small parts such as buffers; or NULL.
static const char *state_text(const struct job_facts *facts, const char *role,
                              struct texts *texts) {
    int64_t all = 0;
    FOR_EACH (part, facts->state)
        all += part->bytes;
    const char *text = NULL;
    FOR_EACH (part, facts->state)
        if (strcmp(part->role, role) == 0 && part->bytes > all / 1000)
            text =
                TEXT("%s%s%s%s%s", text ?: "", text ? " and " : "",
                     as_bytes((double)part->bytes).text, *part->dtype ? " of " : "", part->dtype);
    return text;
}

static const char *inputs_text(const struct job_facts *facts, struct texts *texts) {
    const char *text = NULL;
    FOR_EACH (input, facts->inputs)
        text = TEXT("%s%s%s", text ?: "", text ? ", " : "", shape_text(input, texts));
    return text;
}

static const char *call_line(const struct job_facts *facts, struct texts *texts) {
    const char *inputs = inputs_text(facts, texts);
    return TEXT("%s is called%s%s%s, with gradients %s and autocast %s%s.", facts->model,
                inputs ? " on " : "", inputs ?: "",
                facts->is_training == UNKNOWN ? ""
                : facts->is_training          ? ", in training mode"
                                              : ", in eval() mode",
                facts->has_gradients ? "on" : "off", facts->has_autocast ? "on" : "off",
                facts->has_checkpointing ? "; checkpointing ran"
                : facts->has_gradients   ? "; no checkpointing ran"
                                         : "");
}

static const char *state_line(const struct job_facts *facts, struct texts *texts) {
    const char *trained = state_text(facts, "trained", texts);
    const char *frozen = state_text(facts, "frozen", texts);
    const char *state = state_text(facts, "optimizer_state", texts);
    const char *weights =
        TEXT("Weights: %s%s%s%s%s.", trained ?: "", trained ? " that take gradients" : "",
             trained && frozen ? "; " : "", frozen ?: "", frozen ? " frozen" : "");
    const char *optimizer = !facts->optimizer ? "No optimizer was seen."
                            : state           ? TEXT("%s keeps %s.", facts->optimizer, state)
                                    : TEXT("%s has no state at this point.", facts->optimizer);
    return trained || frozen ? TEXT("%s %s", weights, optimizer) : optimizer;
}

static const char *conflict_in(const struct live_tensors *live, const struct job_facts *facts,
                               struct texts *texts) {
    const struct summary *run = live->run;
    uint64_t setting = run_number(run, RUN_BATCH_SETTING);
    if (facts->has_gradients && facts->inputs && facts->inputs->dimensions && setting &&
        facts->inputs->sizes[0] > (int64_t)setting)
        return TEXT("The model is called on %s, though per_device_train_batch_size is %s",
                    shape_text(facts->inputs, texts),
                    as_count(setting_of(run, "per_device_train_batch_size") ?: setting).text);
    const struct layer *idle = idle_checkpointing(live);
    return idle ? TEXT("Gradient checkpointing is switched on, but never ran%s",
                       idle->is_evaluating ? ", since its layers are in eval() mode" : "")
                : NULL;
}

struct job_facts job_facts_of(const struct live_tensors *live, struct texts *texts) {
    const struct summary *run = live->run;
    if (!live->call)
        return (struct job_facts){0};
    struct call_key call = live->call->key;
    const struct layer *model = layers_find(&run->layers, call.model);
    const char *settings = trace_run_value(run->trace, RUN_SETTINGS);
    struct job_facts facts = {
        .model = model ? layer_path(run, model, true, texts) : "The model",
        .is_training = live->call->knows_mode ? !live->call->is_evaluating : UNKNOWN,
        .has_gradients = (call.traits & TRAIT_GRADIENTS) != 0,
        .has_autocast = (call.traits & TRAIT_AUTOCAST) != 0,
        .has_checkpointing = has_checkpointed(run),
        .optimizer =
            run->optimizers ? TEXT("%s", run->trace->strings[run->optimizers->name]) : NULL,
        .settings = settings ? TEXT("%s", settings) : NULL};
    for (const char *at = run->trace->strings[call.inputs]; at && *shape_in(at).dtype;
         at = shape_after(at))
        arrput(facts.inputs, shape_in(at));
    add_state(live, ROLE_PARAMETER, "trained", &facts, texts);
    add_state(live, ROLE_FROZEN, "frozen", &facts, texts);
    add_state(live, ROLE_OPTIMIZER_STATE, "optimizer_state", &facts, texts);
    facts.conflict = conflict_in(live, &facts, texts);
    const char *lines[] = {call_line(&facts, texts), state_line(&facts, texts),
                           settings ? TEXT("Settings: %s.", settings) : NULL};
    for (size_t i = 0; i < COUNT_OF(lines) && lines[i]; i++)
        arrput(facts.lines, lines[i]);
    return facts;
}
