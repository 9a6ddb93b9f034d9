#include "analyzer/timeline/graph_table.h"

#include "analyzer/diagnoses/places.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/symbol_names.h"

#define MAX_GRAPHS 200

static int most_often_first(const void *left, const void *right) {
    const struct compiled_graph *a = left;
    const struct compiled_graph *b = right;
    return ORDER(b->count, a->count) ?: ORDER(a->first_seconds, b->first_seconds);
}

struct compiled_graph *graph_table_of(const struct replay *replay, struct texts *texts) {
    struct compiled_graph *graphs = NULL;
    const char **strings = replay->trace->strings;
    bool has_steps = replay_has_steps(replay);
    for (ptrdiff_t i = 0; i < hmlen(replay->compiles.chains); i++) {
        const struct chain *chain = &replay->compiles.chains[i];
        // Every kernel's code is loaded once.
        if (chain->last.count <= (chain->key.engine == ENGINE_MODULE))
            continue;
        struct compiled_graph graph = {
            .engine = engine_names(chain->key.engine).key,
            .name = text_format(texts, "%s", kernel_name(texts, strings[chain->name])),
            .last_arguments = text_format(texts, "%s", strings[chain->last_signature]),
            .place = place_of(replay, chain->stack, texts),
            .count = chain->last.count,
            .seconds = chain->duration_ns ? (double)chain->duration_ns / NS_PER_SECOND : NAN,
            .first_step = has_steps ? (int64_t)chain->checkpoints->step : UNKNOWN,
            .last_step = has_steps ? (int64_t)chain->last.step : UNKNOWN,
            .first_seconds = (double)chain->checkpoints->time_ns / NS_PER_SECOND,
            .last_seconds = (double)chain->last.time_ns / NS_PER_SECOND,
        };
        arrput(graphs, graph);
    }
    SORT(graphs, most_often_first);
    if (arrlen(graphs) > MAX_GRAPHS)
        arrsetlen(graphs, MAX_GRAPHS);
    return graphs;
}
