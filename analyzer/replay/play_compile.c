#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

// A graph's uses are the same at every launch, so they are noted in its first few steps and then
// ever more seldom.
#define STEPS_ALL_NOTED 8

static void change_alive(struct player *player, uint32_t chain, int change) {
    if (!chain)
        return;
    struct series *alive = &player->replay->compiles.chains[chain - 1].alive;
    series_set(alive, &player->replay->makers.windows, alive->level + (uint64_t)change);
}

static void add_compile(struct player *player, const struct event *event) {
    struct graph *graph =
        event->engine == ENGINE_CUDA_GRAPH ? graphs_instantiate(&player->graphs, event) : NULL;
    uint64_t count = player->replay->compiles.count;
    uint32_t chain =
        compiles_add(&player->replay->compiles, event, graph ? graph->capture : (struct capture){0},
                     player_position(player));
    if (player->replay->compiles.count > count)
        arrput(player->replay->compile_steps, player->steps.steps);
    if (graph)
        change_alive(player, graph->chain = chain, 1);
}

static void note_uses(struct player *player, const struct graph *graph) {
    for (ptrdiff_t i = 0; i < hmlen(graph->uses); i++)
        uses_add(&player->replay->uses, &player->books, graph->uses[i].key, graph->uses[i].value,
                 player->steps.steps);
}

static void launch(struct player *player, const struct event *event) {
    struct graph *graph = graphs_find_executable(&player->graphs, event->handle);
    if (!graph)
        return;
    FOR_EACH (node, graph->memory) {
        struct event now = *node;
        now.time_ns = event->time_ns;
        // A graph may be made to free what its last launch left.
        if (now.kind == EVENT_ALLOC)
            play_memory(player, &(struct event){.kind = EVENT_FREE,
                                                .origin = ORIGIN_STREAM_ORDERED,
                                                .address = now.address});
        play_memory(player, &now);
    }
    if (graph->steps_launched && graph->last_step == player->steps.steps)
        return;
    graph->last_step = player->steps.steps;
    uint64_t steps = ++graph->steps_launched;
    if (steps <= STEPS_ALL_NOTED || !(steps & (steps - 1)))
        note_uses(player, graph);
}

bool play_compile(struct player *player, const struct event *event) {
    struct compiles *compiles = &player->replay->compiles;
    struct graphs *graphs = &player->graphs;
    switch (event->kind) {
    case EVENT_COMPILE_BEGIN:
        compiles_begin(compiles, event, event->engine);
        return false;
    case EVENT_COMPILE:
        add_compile(player, event);
        return false;
    case EVENT_JIT_TIME:
        compiles->engines[ENGINE_JIT].count++;
        compiles->engines[ENGINE_JIT].duration_ns += event->duration_ns;
        return true;
    case EVENT_CAPTURE_BEGIN:
        compiles_begin(compiles, event, ENGINE_CUDA_GRAPH);
        graphs_begin_capture(graphs, event);
        return false;
    case EVENT_CAPTURE_END:
        graphs_end_capture(graphs, event,
                           compiles_end_capture(compiles, graphs_capturing_thread(graphs, event)));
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
        change_alive(player, graphs_destroy(graphs, event), -1);
        return true;
    case EVENT_GRAPH_LAUNCH:
        launch(player, event);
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
