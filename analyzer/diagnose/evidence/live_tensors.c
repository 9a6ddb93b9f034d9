#include "analyzer/diagnose/evidence/live_tensors.h"

#include "analyzer/predict/need/step_model.h"
#include "analyzer/report/attribution.h"

struct weight_shape {
    uint64_t key; // of its layer and its sizes
    uint32_t shape;
};

static uint64_t key_of(const struct summary *run, const struct block *block) {
    uint64_t key = hash_with(0, block->layer);
    for (const char *at = strchrnul(run->trace->strings[block->shape], '['); *at; at++)
        key = hash_with(key, (uint8_t)*at);
    return key;
}

// A loss or a metric can be a module too, and is called later than the model.
static const struct model_calls *busiest_call(const struct live_tensors *live) {
    const struct summary *run = live->run;
    AUTO_FREE uint64_t *bytes = zeroed_array(arrlenu(run->calls) + 1, sizeof *bytes);
    uint32_t most = live->snapshot->call;
    bytes[live->request.call] = live->request.bytes;
    FOR_EACH (block, live->blocks) {
        bytes[block->call] += block->made_tick >= live->snapshot->pass_tick ? block->bytes : 0;
        most = block->call && run->calls[block->call - 1].count && bytes[block->call] > bytes[most]
                   ? block->call
                   : most;
    }
    return most ? &run->calls[most - 1] : NULL;
}

struct live_tensors live_tensors_of(const struct summary *run, uint32_t device) {
    bool has_failed = run->failures.is_pending;
    struct live_tensors live = {
        .run = run,
        .snapshot = snapshot_at(run, device, has_failed ? MOMENT_FAILURE : MOMENT_PEAK),
        .device = device};
    if (!live.snapshot)
        return live;
    if (has_failed) {
        live.request = failed_request(run);
        live.request.call = live.request.phase == PHASE_FORWARD ? live.snapshot->call : 0;
        live.bytes = live.request.bytes = MIN(live.request.bytes, INT64_MAX / 2);
    }
    FOR_EACH (block, live.snapshot->blocks)
        if (is_allocated(block))
            arrput(live.blocks, *block);
    attribute_to_parameters(live.blocks);
    FOR_EACH (block, live.blocks) {
        live.bytes += block->bytes;
        if (is_weight(block) && block->shape && block->layer)
            hmputs(live.weights, ((struct weight_shape){key_of(run, block), block->shape}));
    }
    live.call = busiest_call(&live);
    return live;
}

void live_tensors_deinit(struct live_tensors *live) {
    arrfree(live->blocks);
    hmfree(live->weights);
}

bool is_converted_weight(const struct live_tensors *live, const struct block *block) {
    struct weight_shape *weights = live->weights;
    if (!weights || !block->shape || block->phase != PHASE_FORWARD || is_weight(block))
        return false;
    const struct weight_shape *weight = hmgetp_null(weights, key_of(live->run, block));
    return weight && weight->shape != block->shape;
}

struct line_of_calls line_of_calls(const struct live_tensors *live) {
    struct line_of_calls line = {0};
    FOR_EACH (call, live->call ? live->run->calls : NULL) {
        if (call->key.caller == live->call->key.caller && call->key.device == live->device &&
            call->key.traits == live->call->key.traits) {
            line.count += call->count;
            line.has_backward |= call->has_backward;
        }
    }
    return line;
}
