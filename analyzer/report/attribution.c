#include "analyzer/report/attribution.h"

#include "analyzer/base/containers.h"

struct parameter {
    uint64_t layer;
    uint64_t has_gradient_until;
};

struct size_class {
    uint64_t key;
    struct parameter *parameters;
    size_t gradients; // each counts those matched, to start the next search after the last
    size_t others;
};

static int by_birth(const void *a, const void *b) {
    return ORDER(((const struct block *)a)->born_tick, ((const struct block *)b)->born_tick);
}

static bool match_gradient(struct size_class *class, struct block *block) {
    size_t count = class ? arrlenu(class->parameters) : 0;
    for (size_t tried = 0; tried < count; tried++) {
        struct parameter *parameter =
            &class->parameters[count - 1 - (class->gradients + tried) % count];
        if (block->layer ? block->layer != parameter->layer
                         : parameter->has_gradient_until > block->born_tick)
            continue;
        class->gradients += tried + 1;
        parameter->has_gradient_until = block->died_tick;
        block->layer = parameter->layer;
        return true;
    }
    return block->layer;
}

void attribute_to_parameters(struct block *blocks) {
    SORT(blocks, by_birth);
    struct size_class *classes = NULL;
    FOR_EACH (block, blocks) {
        if (block->role != ROLE_PARAMETER)
            continue;
        if (hmgeti(classes, block->requested_bytes) < 0)
            hmputs(classes, (struct size_class){.key = block->requested_bytes});
        struct size_class *class = hmgetp(classes, block->requested_bytes);
        arrput(class->parameters, (struct parameter){.layer = block->layer});
    }
    for (struct block *block = blocks; classes && block < blocks + arrlen(blocks); block++) {
        struct size_class *class = hmgetp_null(classes, block->requested_bytes);
        size_t count = class ? arrlenu(class->parameters) : 0;
        if (block->role == ROLE_GRADIENT && !match_gradient(class, block) &&
            block->phase == PHASE_BACKWARD)
            block->role = block->lifetime == LIFETIME_STEPS ? ROLE_OTHER : ROLE_TEMPORARY;
        else if (count && block->phase == PHASE_OPTIMIZER && !block->layer)
            block->layer = class->parameters[class->others++ % count].layer;
    }
    for (ptrdiff_t i = 0; i < hmlen(classes); i++)
        arrfree(classes[i].parameters);
    hmfree(classes);
}
