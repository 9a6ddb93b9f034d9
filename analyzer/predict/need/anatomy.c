#include "analyzer/predict/need/anatomy.h"

#include <math.h>

#include "analyzer/base/text.h"

// A feed-forward layer widens its input by up to 8 times.
#define LEAST_WIDENING 10
#define SHIFT_SHARE 0.04

enum library library_of(const struct trace *trace) {
    enum library library = LIBRARY_NONE;
    for (size_t i = 0; i < trace->frame_count; i++) {
        const char *file = trace->frames[i].file;
        library = MAX(library, ends_with(file, "lightning/pytorch/trainer/trainer.py") ||
                                       ends_with(file, "pytorch_lightning/trainer/trainer.py")
                                   ? LIBRARY_LIGHTNING
                               : ends_with(file, "transformers/trainer.py") ? LIBRARY_TRAINER
                               : strstr(file, "/transformers/models/")      ? LIBRARY_TRANSFORMERS
                                                                            : LIBRARY_NONE);
    }
    return library;
}

struct optimizer_facts optimizer_facts_of(const struct summary *run) {
    // From the classes of torch.optim. SGD keeps only its momentum, and RMSprop that too.
    static const struct {
        const char *name;
        int states;
        bool has_temporary;
        bool can_fuse;
    } KNOWN[] = {
        {"Adam", 2, true, true},     {"AdamW", 2, true, true},    {"NAdam", 2, true, false},
        {"RAdam", 2, true, false},   {"Adamax", 2, true, false},  {"Adadelta", 2, true, false},
        {"RMSprop", 1, true, false}, {"Adagrad", 1, true, false}, {"SGD", 0, false, true}};
    struct optimizer_facts facts = {.is_known = run->optimizers, .name = "the optimizer"};
    FOR_EACH (optimizer, run->optimizers) {
        for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
            if (strcmp(run->trace->strings[optimizer->name], KNOWN[i].name) != 0)
                continue;
            facts.name = KNOWN[i].name;
            facts.states =
                KNOWN[i].states + !!(optimizer->traits & (TRAIT_MOMENTUM | TRAIT_AMSGRAD));
            facts.has_foreach =
                KNOWN[i].has_temporary && !(optimizer->traits & (TRAIT_FUSED | TRAIT_NO_FOREACH));
            facts.can_fuse = KNOWN[i].can_fuse;
        }
    }
    return facts;
}

bool is_trained(const struct step_model *model, const struct block *block) {
    return block->role == ROLE_PARAMETER && block->died_tick == NEVER &&
           (!model->run->optimizers || block->traits & TRAIT_OPTIMIZED);
}

unsigned weight_element_bytes(const struct step_model *model) {
    uint64_t bytes[UINT8_MAX + 1] = {0};
    unsigned most = 0;
    FOR_EACH (block, model->blocks)
        if (is_weight(block) && (bytes[block->element_bytes] += block->bytes) > bytes[most])
            most = block->element_bytes;
    return most;
}

const struct layer *repeated_layer(const struct summary *run, uint64_t key) {
    const struct layer *found = NULL;
    const struct layer *layer = layers_find(&run->layers, key);
    for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++) {
        const struct layer *parent = layers_find(&run->layers, layer->parent);
        found = parent && parent->is_list ? layer : found;
        layer = parent;
    }
    return found;
}

uint64_t batch_size(const struct step_model *model) {
    const struct pass *pass = step_model_pass_at(model, model->moment);
    if (!pass)
        return 0;
    size_t end = pass->first;
    struct activation largest = {0};
    for (; end < model->recorded && model->blocks[end].born_tick <= model->moment; end++)
        largest = larger_activation(largest,
                                    model->run->sites[model->blocks[end].site].largest_activation);
    // A scan between two passes may meet only a mask or a table that all samples share.
    size_t larger = 0;
    for (size_t i = pass->first; i < end; i++)
        larger += model->blocks[i].requested_bytes > largest.bytes;
    return 2 * larger < end - pass->first ? largest.batch : 0;
}

bool uses_weight(const struct layer *layer, const struct block *weight) {
    return layer->key == weight->layer || layer->tied_to == weight->layer;
}

uint64_t scoring_layer(const struct layers *layers, const struct block *weight) {
    for (ptrdiff_t i = 0; i < hmlen(layers->all); i++)
        if (!layers->all[i].is_embedding && uses_weight(&layers->all[i], weight))
            return layers->all[i].key;
    return 0;
}

uint64_t rows_of(const struct block *weight) {
    return weight->columns && weight->element_bytes
               ? weight->requested_bytes / weight->columns / weight->element_bytes
               : 0;
}

const struct block *widest_weight(const struct step_model *model) {
    const struct block *widest = NULL;
    FOR_EACH (block, model->blocks)
        if (is_weight(block) && block->died_tick == NEVER && block->columns >= LEAST_WIDENING &&
            rows_of(block) >= (uint64_t)LEAST_WIDENING * block->columns &&
            (!widest || block->bytes >= widest->bytes) && scoring_layer(&model->run->layers, block))
            widest = block;
    // A hidden layer's output is the input of another.
    FOR_EACH (block, model->blocks)
        if (widest && is_weight(block) && rows_of(block) > 1 && block->columns == rows_of(widest))
            return NULL;
    return widest;
}

uint64_t logits_bytes(const struct step_model *model, const struct pass *pass) {
    const struct summary *run = model->run;
    const struct block *weight = widest_weight(model);
    uint64_t rows = weight ? rows_of(weight) : 0;
    uint64_t end = step_model_pass_end(model, pass);
    uint64_t from_head = 0;
    uint64_t in_loss = 0;
    uint64_t largest = 0;
    for (const struct block *block = &model->blocks[pass->first];
         block <= &arrlast(model->blocks) && block->born_tick < end; block++) {
        if (block->role != ROLE_ACTIVATION || block->phase == PHASE_BACKWARD)
            continue;
        const struct layer *layer = layers_find(&run->layers, block->layer);
        largest = MAX(largest, block->requested_bytes);
        if (rows && layer && !layer->is_embedding && uses_weight(layer, weight) &&
            block->requested_bytes % rows == 0)
            from_head = MAX(from_head, block->requested_bytes);
        if (run->stacks[run->sites[block->site].key.stack].in_loss)
            in_loss = MAX(in_loss, block->requested_bytes);
    }
    // A small classifier has such a loss too.
    return 4 * from_head > largest ? from_head : 4 * in_loss > largest ? in_loss : 0;
}

bool is_like_logits(const struct block *block, uint64_t logits) {
    double doublings = log2((double)block->requested_bytes / (double)logits);
    return logits && block->role == ROLE_ACTIVATION && fabs(doublings) < 1.5 &&
           fabs(doublings - round(doublings)) < SHIFT_SHARE;
}

static bool is_evaluating(const struct step_model *model, const struct pass *pass) {
    const struct summary *run = model->run;
    const struct block *first = &model->blocks[pass->first];
    const struct stack_info *info = &run->stacks[run->sites[first->site].key.stack];
    const struct layer *root = layers_root(&run->layers, first->layer);
    bool is_whole = pass < &arrlast(model->passes) && pass[1].start <= model->moment;
    if ((pass->backward && pass->backward <= model->moment) || step_model_has_trained(model, pass))
        return false;
    return is_whole || info->in_evaluation || info->in_generation ||
           (pass > model->passes && pass[-1].key == pass->key && !pass[-1].backward) ||
           (root && root->is_evaluating && !(pass > model->passes && pass[-1].key == pass->key)) ||
           (!model->has_died && !pass->backward);
}

// A scan shows a graph. With none, it shows in blocks that outlast their use, in layer after layer.
bool builds_unused_graph(const struct step_model *model, const struct pass *pass) {
    if (!is_evaluating(model, pass) || (!model->has_died && pass->backward))
        return false;
    const struct summary *run = model->run;
    uint64_t bytes = 0;
    uint64_t in_graph = 0;
    uint64_t with_holder = 0;
    uint64_t idle = 0;
    uint64_t late = model->moment - (model->moment - pass->start) / 4;
    FOR_EACH (block, model->blocks) {
        if (block->role != ROLE_ACTIVATION || !is_alive_at(block, model->moment))
            continue;
        bytes += block->bytes;
        with_holder += block->holder ? block->bytes : 0;
        in_graph +=
            block->holder && run->holders[block->holder - 1].hold & HOLD_GRAPH ? block->bytes : 0;
        idle += block->phase == PHASE_FORWARD && block->last_use_tick &&
                        block->last_use_tick < late &&
                        !run->stacks[run->sites[block->site].key.stack].in_generation
                    ? block->bytes
                    : 0;
    }
    return 2 * (2 * with_holder > bytes ? in_graph : idle) > bytes;
}
