#include "tracer/python/scan/collector.h"

#include "tracer/python/scan/peek.h"

#define GENERATIONS 3
// A list's head, a threshold and a count.
#define GENERATION_WORDS 3
#define LINK_FLAGS 3ULL
// The generations lie under 8 KiB into PyInterpreterState, in each release so far.
#define SEARCHED_WORDS 2048

static bool is_list_head(uint64_t address) {
    uint64_t next = peek(address, 0) & ~LINK_FLAGS;
    uint64_t previous = peek(address, 1) & ~LINK_FLAGS;
    return (peek(next, 1) & ~LINK_FLAGS) == address && (peek(previous, 0) & ~LINK_FLAGS) == address;
}

// Their offset changes between patch releases, so they are known by their shape: three heads of
// circular lists in a row.
static const uintptr_t *find_generations(void) {
    const uintptr_t *state = py.PyInterpreterState_Main();
    for (const uintptr_t *first = state; first < state + SEARCHED_WORDS; first++) {
        int heads = 0;
        while (heads < GENERATIONS && is_list_head((uintptr_t)(first + heads * GENERATION_WORDS)))
            heads++;
        if (heads == GENERATIONS)
            return first;
    }
    return NULL;
}

void collector_visit_objects(reference_visitor *visit, void *context) {
    const uintptr_t *head = find_generations();
    for (int i = 0; head && i < GENERATIONS; i++, head += GENERATION_WORDS)
        for (uintptr_t at = head[1] & ~LINK_FLAGS; at != (uintptr_t)head;
             at = ((const uintptr_t *)at)[1] & ~LINK_FLAGS)
            if (visit((python_object *)(at + COLLECTOR_HEADER_BYTES), context))
                return;
}
