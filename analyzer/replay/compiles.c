#include "analyzer/replay/compiles.h"

#include <ctype.h>

#include "analyzer/support/containers.h"

#define MAX_CHECKPOINTS 128
// Compiles nest a few deep. More than this are open only where their ends were lost.
#define MAX_OPEN_SPANS 64
// Names can be new every time, and such compiles make no chains.
#define MAX_CHAINS 16384

struct open_span {
    uint64_t thread;
    enum engine engine;
    uint32_t span; // made when first needed
};

void compiles_init(struct compiles *compiles, const struct trace *trace, const struct site *sites) {
    *compiles = (struct compiles){
        .trace = trace,
        .sites = sites,
        .frame_chains = zeroed_array(trace->frame_count, sizeof(uint32_t)),
    };
    arrput(compiles->span_chains, 0);
}

void compiles_deinit(struct compiles *compiles) {
    for (ptrdiff_t i = 0; i < hmlen(compiles->chains); i++) {
        arrfree(compiles->chains[i].checkpoints);
        series_deinit(&compiles->chains[i].alive);
    }
    hmfree(compiles->chains);
    hmfree(compiles->ties);
    arrfree(compiles->survivors);
    arrfree(compiles->open);
    arrfree(compiles->span_chains);
    free(compiles->frame_chains);
}

void compiles_begin(struct compiles *compiles, const struct event *event, enum engine engine) {
    if (arrlen(compiles->open) == MAX_OPEN_SPANS)
        arrdel(compiles->open, 0);
    arrput(compiles->open, ((struct open_span){event->thread, engine, 0}));
}

static struct open_span *outermost_span(const struct compiles *compiles, uint64_t thread) {
    FOR_EACH (open, compiles->open)
        if (open->thread == thread)
            return open;
    return NULL;
}

static uint32_t close_span(struct compiles *compiles, uint64_t thread, enum engine engine) {
    for (ptrdiff_t i = arrlen(compiles->open); i-- > 0;) {
        struct open_span open = compiles->open[i];
        if (open.thread == thread && open.engine == engine) {
            arrdel(compiles->open, i);
            return open.span;
        }
    }
    return 0;
}

uint32_t compiles_end_capture(struct compiles *compiles, uint64_t thread) {
    return close_span(compiles, thread, ENGINE_CUDA_GRAPH);
}

static uint32_t new_span(struct compiles *compiles, uint32_t chain) {
    arrput(compiles->span_chains, chain);
    return (uint32_t)arrlen(compiles->span_chains) - 1;
}

static uint32_t users_frame(const struct compiles *compiles, uint64_t stack) {
    return compiles->trace->stacks[compiles->sites[stack].own].frame;
}

// Generated kernels are often numbered.
static uint64_t name_family(const char *name, enum engine engine) {
    size_t size = strlen(name);
    bool is_generated = engine == ENGINE_NVRTC || engine == ENGINE_JIT || engine == ENGINE_CUPY;
    uint64_t family = 0;
    for (size_t i = 0; i < size; i++)
        if (!is_generated || !isdigit((unsigned char)name[i]))
            family = hash_with(family, (unsigned char)name[i]);
    return family;
}

static struct chain *find_chain(struct compiles *compiles, const struct event *event) {
    struct chain_key key = {(uint32_t)event->engine, users_frame(compiles, event->stack),
                            name_family(compiles->trace->strings[event->name], event->engine)};
    if (hmgeti(compiles->chains, key) < 0 && hmlen(compiles->chains) < MAX_CHAINS)
        hmputs(compiles->chains, ((struct chain){.key = key,
                                                 .stack = (uint32_t)event->stack,
                                                 .name = (uint32_t)event->name,
                                                 .device = (uint32_t)event->device,
                                                 .checkpoint_stride = 1}));
    return hmgetp_null(compiles->chains, key);
}

static void add_checkpoint(struct chain *chain, struct checkpoint point) {
    chain->last = point;
    if ((point.count - 1) % chain->checkpoint_stride)
        return;
    if (arrlen(chain->checkpoints) == MAX_CHECKPOINTS) {
        for (size_t i = 0; i < MAX_CHECKPOINTS / 2; i++)
            chain->checkpoints[i] = chain->checkpoints[2 * i];
        arrsetlen(chain->checkpoints, MAX_CHECKPOINTS / 2);
        chain->checkpoint_stride *= 2;
    }
    arrput(chain->checkpoints, point);
}

static void note_change(const struct trace *trace, struct chain *chain, const struct event *event,
                        uint64_t structure) {
    struct change change = {chain->last_signature, (uint32_t)event->signature,
                            (uint32_t)event->reason, event->instance > chain->newest_instance};
    enum cause cause = cause_of(trace, event->engine, change);
    if (structure)
        cause = structure == chain->last_structure ? CAUSE_SAME : CAUSE_SHAPE;
    if (chain->last.count) {
        chain->votes[cause]++;
        chain->examples[cause] = change;
    }
    chain->last_signature = change.new_signature;
    chain->newest_instance = MAX(chain->newest_instance, event->instance);
    chain->last_structure = structure;
}

// The load of what has just been compiled, as after NVRTC or Triton.
static bool completes_latest(const struct compiles *compiles, const struct event *event,
                             struct position now) {
    if (!compiles->latest.chain || compiles->latest.thread != event->thread ||
        compiles->latest.work != now.work)
        return false;
    enum engine latest = compiles->chains[compiles->latest.chain - 1].key.engine;
    return (event->engine == ENGINE_MODULE || event->engine == ENGINE_JIT) &&
           latest != ENGINE_MODULE && latest != ENGINE_CUDA_GRAPH && latest != event->engine;
}

static bool makes_graphs(enum engine engine) {
    return engine == ENGINE_CUDA_GRAPH || engine == ENGINE_TORCH || engine == ENGINE_JAX ||
           engine == ENGINE_MINDSPORE || engine == ENGINE_PADDLE || engine == ENGINE_MEGENGINE ||
           engine == ENGINE_CUSTOM;
}

static void count_outermost(struct compiles *compiles, const struct event *event) {
    compiles->count += event->engine != ENGINE_MODULE;
    compiles->graphs += makes_graphs(event->engine) ? MAX(event->count, 1) : 0;
}

uint32_t compiles_add(struct compiles *compiles, const struct event *event, struct capture capture,
                      struct position now) {
    uint32_t span = event->engine == ENGINE_CUDA_GRAPH
                        ? capture.span
                        : close_span(compiles, event->thread, event->engine);
    if (event->outcome == COMPILE_ABANDONED)
        return 0;
    uint64_t duration_ns = event->duration_ns + capture.duration_ns;
    bool is_done = event->outcome == COMPILE_DONE;
    compiles->engines[event->engine].count += event->outcome != COMPILE_REFUSED;
    compiles->engines[event->engine].duration_ns += duration_ns;
    if (outermost_span(compiles, event->thread))
        return 0;
    compiles->duration_ns += duration_ns;
    compiles->busy_ns += MIN(duration_ns, event->time_ns);
    if (completes_latest(compiles, event, now)) {
        compiles->chains[compiles->latest.chain - 1].duration_ns += duration_ns;
        return 0;
    }
    if (is_done)
        count_outermost(compiles, event);
    struct chain *chain = find_chain(compiles, event);
    if (!chain)
        return 0;
    chain->was_refused |= event->outcome == COMPILE_REFUSED;
    chain->duration_ns += duration_ns;
    if (!is_done)
        return 0;

    note_change(compiles->trace, chain, event, capture.structure);
    uint64_t idle_ns = event->time_ns - MIN(event->time_ns, compiles->busy_ns);
    add_checkpoint(chain, (struct checkpoint){chain->last.count + 1, now.step,
                                              now.work + compiles->log_lines,
                                              MAX(idle_ns, chain->last.idle_ns), event->time_ns,
                                              event->host_bytes});
    uint32_t number = (uint32_t)(chain - compiles->chains) + 1;
    if (span)
        compiles->span_chains[span] = number;
    if (event->engine != ENGINE_MODULE)
        compiles->frame_chains[chain->key.frame] = number;
    compiles->latest = (typeof(compiles->latest)){number, event->thread, now.work};
    return number;
}

struct birth compiles_birth(struct compiles *compiles, const struct event *event,
                            uint32_t shown_stack, struct position now) {
    struct birth birth = {0};
    struct open_span *open = outermost_span(compiles, event->thread);
    // A compiler may have threads of its own, which run no Python.
    if (!open && arrlen(compiles->open) && shown_stack != event->stack)
        open = compiles->open;
    if (open)
        birth.span = open->span = open->span ?: new_span(compiles, 0);
    else if (event->object == OBJECT_MODULE && compiles->latest.chain &&
             compiles->latest.work == now.work)
        birth.span = new_span(compiles, compiles->latest.chain);
    uint32_t wake = compiles->frame_chains[users_frame(compiles, shown_stack)];
    if (wake && now.step <= compiles->chains[wake - 1].last.step + 1)
        birth.wake = wake;
    return birth;
}

static struct tie *tie_of(struct compiles *compiles, struct tie_key key) {
    if (hmgeti(compiles->ties, key) < 0)
        hmputs(compiles->ties, (struct tie){.key = key});
    return hmgetp(compiles->ties, key);
}

void compiles_add_survivor(struct compiles *compiles, uint32_t maker, struct birth birth) {
    while (arrlenu(compiles->survivors) <= maker)
        arrput(compiles->survivors, 0);
    compiles->survivors[maker]++;
    uint32_t during = compiles->span_chains[birth.span];
    if (during)
        tie_of(compiles, (struct tie_key){maker, during - 1})->during++;
    else if (birth.wake)
        tie_of(compiles, (struct tie_key){maker, birth.wake - 1})->in_wake++;
}

void compiles_add_segment(struct compiles *compiles, struct birth birth, uint64_t bytes) {
    uint32_t during = compiles->span_chains[birth.span];
    if (during) {
        compiles->chains[during - 1].kept_segments++;
        compiles->chains[during - 1].kept_segment_bytes += bytes;
    }
}
