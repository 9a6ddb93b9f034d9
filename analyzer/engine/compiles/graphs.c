#include "analyzer/engine/compiles/graphs.h"

#include "analyzer/base/containers.h"

// Handles up to this are the default streams, of which each thread has its own.
#define LAST_DEFAULT_STREAM 2
// More than this are open only where their ends were lost.
#define MAX_OPEN_CAPTURES 64

struct open_capture {
    uint64_t stream;
    uint64_t thread;
    uint64_t start_ns;
    struct graph graph;
};

static void clear(struct graph *graph) {
    hmfree(graph->uses);
    arrfree(graph->memory);
}

static void remove_graph(struct graph **table, uint64_t handle) {
    struct graph *graph = hmgetp_null(*table, handle);
    if (graph) {
        clear(graph);
        (void)hmdel(*table, handle);
    }
}

static struct graph *find_or_add(struct graph **table, uint64_t handle) {
    if (hmgeti(*table, handle) < 0)
        hmputs(*table, (struct graph){.key = handle});
    return hmgetp(*table, handle);
}

void graphs_deinit(struct graphs *graphs) {
    FOR_EACH (capture, graphs->captures)
        clear(&capture->graph);
    arrfree(graphs->captures);
    struct graph **tables[] = {&graphs->templates, &graphs->executables};
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (ptrdiff_t i = 0; i < hmlen(*tables[t]); i++)
            clear(&(*tables[t])[i]);
        hmfree(*tables[t]);
    }
}

void graphs_begin_capture(struct graphs *graphs, const struct event *event) {
    if (arrlen(graphs->captures) < MAX_OPEN_CAPTURES)
        arrput(graphs->captures,
               ((struct open_capture){event->stream, event->thread, event->time_ns, {0}}));
}

// A capture spreads to other streams through events, which are not recorded. So whatever the
// capturing thread gives to a stream of its own is taken to be captured too.
static struct open_capture *capture_of(const struct graphs *graphs, const struct event *event) {
    bool is_default = event->stream <= LAST_DEFAULT_STREAM;
    struct open_capture *forked = NULL;
    FOR_EACH (capture, graphs->captures) {
        bool is_same_thread = capture->thread == event->thread;
        if (capture->stream == event->stream && (is_same_thread || !is_default))
            return capture;
        if (is_same_thread && !is_default)
            forked = capture;
    }
    return forked;
}

uint64_t graphs_capturing_thread(const struct graphs *graphs, const struct event *event) {
    const struct open_capture *capture = capture_of(graphs, event);
    return capture ? capture->thread : event->thread;
}

void graphs_end_capture(struct graphs *graphs, const struct event *event, uint32_t span) {
    struct open_capture *capture = capture_of(graphs, event);
    if (!capture)
        return;
    struct graph graph = capture->graph;
    graph.key = event->source;
    graph.capture.span = span;
    graph.capture.duration_ns = event->time_ns - MIN(event->time_ns, capture->start_ns);
    arrdel(graphs->captures, capture - graphs->captures);
    remove_graph(&graphs->templates, graph.key);
    hmputs(graphs->templates, graph);
}

static void add_uses(struct graph *graph, const uint64_t *addresses, size_t count, uint32_t use) {
    graph->capture.structure = hash_with(graph->capture.structure, use);
    for (size_t i = 0; i < count; i++)
        hmput(graph->uses, addresses[i], use);
}

bool graphs_capture(struct graphs *graphs, const struct event *event) {
    bool is_memory = (event->kind == EVENT_ALLOC || event->kind == EVENT_FREE) &&
                     event->origin == ORIGIN_STREAM_ORDERED;
    bool is_transfer = event->kind == EVENT_COPY || event->kind == EVENT_MEMSET;
    struct open_capture *capture =
        is_memory || is_transfer || event->kind == EVENT_LAUNCH ? capture_of(graphs, event) : NULL;
    if (!capture)
        return false;
    if (is_memory)
        arrput(capture->graph.memory, *event);
    else if (is_transfer)
        add_uses(&capture->graph, (const uint64_t[]){event->address, event->source}, 2,
                 event->kind == EVENT_COPY ? USE_COPY : USE_MEMSET);
    else
        add_uses(&capture->graph, event->addresses, event->address_count, (uint32_t)event->name);
    return is_memory;
}

void graphs_add_memory_node(struct graphs *graphs, const struct event *event) {
    struct event node = *event;
    node.kind = event->bytes ? EVENT_ALLOC : EVENT_FREE;
    node.origin = ORIGIN_STREAM_ORDERED;
    struct graph *template = find_or_add(&graphs->templates, event->source);
    arrput(template->memory, node);
}

static void add_nodes(struct graph *graph, const struct graph *source) {
    for (ptrdiff_t i = 0; i < hmlen(source->uses); i++)
        hmputs(graph->uses, source->uses[i]);
    FOR_EACH (node, source->memory)
        arrput(graph->memory, *node);
}

void graphs_copy(struct graphs *graphs, const struct event *event) {
    struct graph *graph = find_or_add(&graphs->templates, event->handle);
    struct graph *source = hmgetp_null(graphs->templates, event->source);
    if (!source || source == graph)
        return;
    // Only one graph can own an allocation: a clone has none, and a child gives its own up.
    add_nodes(graph, source);
    arrfree(source->memory);
    graph->capture.structure = graph->capture.structure
                                   ? hash_with(graph->capture.structure, source->capture.structure)
                                   : source->capture.structure;
}

struct graph *graphs_instantiate(struct graphs *graphs, const struct event *event) {
    struct graph *template = find_or_add(&graphs->templates, event->source);
    struct graph *executable = find_or_add(&graphs->executables, event->handle);
    clear(executable);
    add_nodes(executable, template);
    executable->capture = template->capture;
    executable->launches = 0;
    template->capture.duration_ns = 0;
    return executable;
}

uint32_t graphs_destroy(struct graphs *graphs, const struct event *event) {
    const struct graph *executable = graphs_find_executable(graphs, event->handle);
    uint32_t group = executable ? executable->group : 0;
    remove_graph(&graphs->templates, event->source);
    remove_graph(&graphs->executables, event->handle);
    return group;
}

struct graph *graphs_find_executable(struct graphs *graphs, uint64_t handle) {
    return hmgetp_null(graphs->executables, handle);
}
