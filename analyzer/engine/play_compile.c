// Compiles, and CUDA graphs from their capture to their launch.
#include "analyzer/engine/state.h"

// A graph's uses are the same at every launch, so they are noted at its first few and then ever
// more seldom.
#define LAUNCHES_ALL_NOTED 8

static void change_alive(struct engine *engine, uint32_t group, int change) {
    if (!group)
        return;
    struct series *alive = &engine->run.compiles.groups[group - 1].alive;
    uint64_t count = series_last(alive) + (uint64_t)change;
    engine->now.tick++;
    engine_set(engine, alive, count, count);
}

static void add_compile(struct engine *engine, const struct event *event) {
    struct graph *graph =
        event->engine == ENGINE_CUDA_GRAPH ? graphs_instantiate(&engine->graphs, event) : NULL;
    uint32_t group =
        compiles_add(&engine->compiles, event, graph ? graph->capture : (struct capture){0},
                     engine->now.tick, engine->now.work);
    if (graph)
        change_alive(engine, graph->group = group, 1);
}

static void launch(struct engine *engine, const struct event *event) {
    struct graph *graph = graphs_find_executable(&engine->graphs, event->handle);
    if (!graph)
        return;
    FOR_EACH (node, graph->memory) {
        // A graph may be made to free what its last launch left.
        if (node->kind == EVENT_ALLOC)
            play_memory(engine, &(struct event){.kind = EVENT_FREE,
                                                .origin = ORIGIN_STREAM_ORDERED,
                                                .address = node->address});
        play_memory(engine, node);
    }
    uint64_t launches = ++graph->launches;
    if (launches > LAUNCHES_ALL_NOTED && launches & (launches - 1))
        return;
    for (ptrdiff_t i = 0; i < hmlen(graph->uses); i++)
        play_uses(engine, graph->uses[i].value, 0, &graph->uses[i].key, 1);
}

bool play_compile(struct engine *engine, const struct event *event) {
    struct compiles *compiles = &engine->run.compiles;
    struct graphs *graphs = &engine->graphs;
    switch (event->kind) {
    case EVENT_COMPILE_BEGIN:
        compiles_begin(&engine->compiles, event, event->engine);
        return false;
    case EVENT_COMPILE:
        add_compile(engine, event);
        return false;
    case EVENT_JIT_TIME:
        compiles->engines[ENGINE_JIT].count++;
        compiles->engines[ENGINE_JIT].duration_ns += event->duration_ns;
        return true;
    case EVENT_CAPTURE_BEGIN:
        compiles_begin(&engine->compiles, event, ENGINE_CUDA_GRAPH);
        graphs_begin_capture(graphs, event);
        return false;
    case EVENT_CAPTURE_END:
        graphs_end_capture(
            graphs, event,
            compiles_end_capture(&engine->compiles, graphs_capturing_thread(graphs, event)));
        return true;
    case EVENT_GRAPH_MEMORY:
        graphs_add_memory_node(graphs, event);
        return true;
    case EVENT_GRAPH_COPY:
        graphs_copy(graphs, event);
        return true;
    case EVENT_GRAPH_UPDATE:
        graphs_instantiate(graphs, event);
        return true;
    case EVENT_GRAPH_DESTROY:
        change_alive(engine, graphs_destroy(graphs, event), -1);
        return true;
    case EVENT_GRAPH_LAUNCH:
        launch(engine, event);
        return false;
    case EVENT_SCRIPT_END:
        compiles->script_end_ns = compiles->script_end_ns ?: event->time_ns;
        return true;
    case EVENT_LOG_LINES:
        compiles->log_lines += event->count;
        return true;
    default:
        return graphs->captures && graphs_capture(graphs, event);
    }
}
