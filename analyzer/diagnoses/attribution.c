#include "analyzer/diagnoses/attribution.h"

#include "analyzer/support/containers.h"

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
    return ORDER(((const struct entry *)a)->born_tick, ((const struct entry *)b)->born_tick);
}

static bool match_gradient(struct size_class *class, struct entry *entry) {
    size_t count = class ? arrlenu(class->parameters) : 0;
    for (size_t tried = 0; tried < count; tried++) {
        struct parameter *parameter =
            &class->parameters[count - 1 - (class->gradients + tried) % count];
        if (entry->layer ? entry->layer != parameter->layer
                         : parameter->has_gradient_until > entry->born_tick)
            continue;
        class->gradients += tried + 1;
        parameter->has_gradient_until = entry->died_tick;
        entry->layer = parameter->layer;
        return true;
    }
    return entry->layer;
}

void attribute_to_parameters(struct entry *entries) {
    SORT(entries, by_birth);
    struct size_class *classes = NULL;
    FOR_EACH (entry, entries) {
        if (entry->role != ROLE_PARAMETER)
            continue;
        if (hmgeti(classes, entry->requested_bytes) < 0)
            hmputs(classes, (struct size_class){.key = entry->requested_bytes});
        struct size_class *class = hmgetp(classes, entry->requested_bytes);
        arrput(class->parameters, (struct parameter){.layer = entry->layer});
    }
    for (struct entry *entry = entries; classes && entry < entries + arrlen(entries); entry++) {
        struct size_class *class = hmgetp_null(classes, entry->requested_bytes);
        size_t count = class ? arrlenu(class->parameters) : 0;
        if (entry->role == ROLE_GRADIENT && !match_gradient(class, entry))
            entry->role = entry->lifetime == LIFETIME_STEPS ? ROLE_OTHER : ROLE_TEMPORARY;
        else if (count && entry->birthplace == BORN_IN_OPTIMIZER && !entry->layer)
            entry->layer = class->parameters[class->others++ % count].layer;
    }
    for (ptrdiff_t i = 0; i < hmlen(classes); i++)
        arrfree(classes[i].parameters);
    hmfree(classes);
}
