#include "analyzer/report/timeline/graph_table.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/report/places.h"

#define MAX_GRAPHS 200

static int most_often_first(const void *left, const void *right) {
    const struct compiled_graph *a = left;
    const struct compiled_graph *b = right;
    return ORDER(b->count, a->count) ?: ORDER(a->first_seconds, b->first_seconds);
}

struct compiled_graph *graph_table_of(const struct summary *run, struct texts *texts) {
    struct compiled_graph *graphs = NULL;
    const char **strings = run->trace->strings;
    for (ptrdiff_t i = 0; i < arrlen(run->compiles.groups); i++) {
        const struct compile_group *compiles = &run->compiles.groups[i];
        // Every kernel's code is loaded once.
        if (compiles->last.count <= (compiles->key.engine == ENGINE_MODULE))
            continue;
        struct compiled_graph graph = {
            .engine = framework_of(compiles->key.engine)->key,
            .name = text_format(texts, "%s", kernel_name(texts, strings[compiles->name])),
            .last_arguments = shown_text(run, TEXT_ARGUMENTS, compiles->last_signature, texts),
            .place = place_of(run, compiles->stack, texts),
            .count = compiles->last.count,
            .seconds = compiles->duration_ns ? (double)compiles->duration_ns / NS_PER_SECOND : NAN,
            .first_step = known_step_at(run, compiles->checkpoints->tick),
            .last_step = known_step_at(run, compiles->last.tick),
            .first_seconds = (double)compiles->checkpoints->time_ns / NS_PER_SECOND,
            .last_seconds = (double)compiles->last.time_ns / NS_PER_SECOND,
        };
        arrput(graphs, graph);
    }
    SORT(graphs, most_often_first);
    if (arrlen(graphs) > MAX_GRAPHS)
        arrsetlen(graphs, MAX_GRAPHS);
    return graphs;
}
