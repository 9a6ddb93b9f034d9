#include "analyzer/diagnose/evidence/pass_facts.h"

#include <math.h>

#include "analyzer/predict/need/step_model.h"

// Batches of random lengths set small records all the time.
#define OUTLIER_FACTOR 1.5
// The second step is the first to have an optimizer's state beside its activations.
#define SETTLED_PASSES 2
// A loader gives full batches and a last one. Rows that vary more are a length, such as of a text.
#define BATCH_SIZES 2

bool is_of_pass(const struct live_tensors *live, const struct block *block) {
    if (block->phase < PHASE_FORWARD || block->phase == PHASE_OPTIMIZER ||
        is_converted_weight(live, block))
        return false;
    return block->role == ROLE_ACTIVATION || block->role == ROLE_TEMPORARY ||
           (block->role == ROLE_OTHER && live->call &&
            block->made_tick >= live->snapshot->pass_tick);
}

// A frozen network in eval() mode may pass gradients on to one that is trained.
static bool is_trained(const struct live_tensors *live) {
    FOR_EACH (block, live->blocks) {
        const struct layer *root = layers_root(&live->run->layers, block->layer);
        if (block->role == ROLE_PARAMETER && root && root->key == live->call->key.model)
            return true;
    }
    return false;
}

static bool has_no_backward_pass(const struct live_tensors *live) {
    const struct summary *run = live->run;
    const struct stack_info *caller = &run->stacks[live->call->key.caller];
    struct line_of_calls line = line_of_calls(live);
    if (line.has_backward || live->request.phase == PHASE_BACKWARD)
        return false;
    return !run->failures.is_pending || caller->in_evaluation || caller->in_generation ||
           (line.count > 1 && (!run->optimizers || run->has_optimizer)) ||
           (live->call->is_evaluating && is_trained(live));
}

static double input_elements(const struct summary *run, const struct model_calls *call) {
    double most = 0;
    for (const char *at = run->trace->strings[call->key.inputs]; at; at = shape_after(at)) {
        struct shape shape = shape_in(at);
        most = fmax(most, shape_elements(&shape));
    }
    return most;
}

static void find_outsize(const struct live_tensors *live, struct pass_facts *facts) {
    const struct summary *run = live->run;
    const struct model_calls *largest = NULL;
    uint64_t earlier = 0;
    size_t sizes_before = 0;
    for (const struct model_calls *call = run->calls; live->call && call < live->call; call++) {
        if (call->key.model != live->call->key.model || call->key.device != live->device ||
            !call->count)
            continue;
        earlier += call->count;
        sizes_before++;
        largest =
            !largest || input_elements(run, call) > input_elements(run, largest) ? call : largest;
    }
    double factor = largest ? input_elements(run, live->call) / input_elements(run, largest) : 0;
    bool is_new =
        earlier >= SETTLED_PASSES && (live->call->count == 1 || !run->failures.is_pending);
    if (is_new && isfinite(factor) && factor >= OUTLIER_FACTOR) {
        facts->outsize = factor;
        facts->largest_before = largest;
        struct shape now = shape_in(run->trace->strings[live->call->key.inputs]);
        struct shape before = shape_in(run->trace->strings[largest->key.inputs]);
        facts->has_more_rows =
            now.dimensions != before.dimensions ||
            (sizes_before <= BATCH_SIZES &&
             factor * (double)before.sizes[0] < OUTLIER_FACTOR * (double)now.sizes[0]);
        return;
    }
    const struct site *site = live->request.bytes && live->request.site != NO_SITE
                                  ? &run->sites[live->request.site]
                                  : NULL;
    factor = site ? (double)live->request.bytes / (double)site->largest_bytes : 0;
    if (site && loop_has_steps(run->loops) && site->made >= SETTLED_PASSES && isfinite(factor) &&
        factor >= OUTLIER_FACTOR && run->has_tensors)
        facts->outsize = factor;
}

struct pass_facts pass_facts_of(const struct live_tensors *live) {
    const struct summary *run = live->run;
    struct pass_facts facts = {.bytes = is_of_pass(live, &live->request) ? live->request.bytes : 0};
    uint64_t layer = 0;
    bool has_several_layers = false;
    FOR_EACH (block, live->blocks) {
        facts.bytes += is_of_pass(live, block) ? block->bytes : 0;
        if (block->phase != PHASE_FORWARD || is_weight(block) || block->role == ROLE_WORKSPACE)
            continue;
        facts.forward_bytes += block->bytes;
        has_several_layers |= layer && layer != block->layer;
        layer = block->layer;
    }
    find_outsize(live, &facts);
    if (!live->call) {
        facts.is_training = run->has_optimizer || run->optimizers;
        facts.has_come_before =
            !facts.outsize &&
            (!facts.forward_bytes || known_step_at(run, live->snapshot->tick) > SETTLED_PASSES);
        return facts;
    }
    bool has_gradients = live->call->key.traits & TRAIT_GRADIENTS;
    bool is_unused = has_gradients && has_no_backward_pass(live);
    facts.has_unused_graph = is_unused && has_several_layers && is_trained(live);
    facts.is_training = has_gradients && !is_unused;
    facts.has_come_before = !facts.outsize && line_of_calls(live).count > SETTLED_PASSES;
    return facts;
}
