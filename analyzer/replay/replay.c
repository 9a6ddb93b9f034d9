#include "analyzer/replay/replay.h"

#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

static void follow_phase(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    struct windows *windows = &replay->makers.windows;
    player->is_torn_down = player->index++ >= player->survey->teardown;
    windows->has_ended = player->is_torn_down || player->work >= replay->phase.end_work;
    replay->makers.phase_has_begun = player->work >= replay->phase.first_work;
    if (replay->makers.phase_has_begun && !windows->has_ended &&
        step_counter_add(&player->steps, event))
        windows_start_step(windows, event->time_ns);
    if (!windows->has_ended)
        replay->phase_end_ns = MAX(replay->phase_end_ns, event->time_ns);
}

static void count(struct event_counts *counts, const struct event *event) {
    counts->kernels += event->kind == EVENT_LAUNCH;
    counts->kernel_times += event->kind == EVENT_KERNEL_TIME;
    counts->copies += event->kind == EVENT_COPY;
    counts->memsets += event->kind == EVENT_MEMSET;
    counts->ranges += event->kind == EVENT_RANGE_BEGIN;
    counts->graph_launches += event->kind == EVENT_GRAPH_LAUNCH;
    counts->graph_updates += event->kind == EVENT_GRAPH_UPDATE;
    counts->gaps += event->kind == EVENT_GAP;
    counts->dropped += event->kind == EVENT_GAP ? event->count : 0;
    counts->times_dropped += event->kind == EVENT_TIMES_LOST ? event->count : 0;
}

static void visit(void *context, const struct event *event) {
    struct player *player = context;
    struct replay *replay = player->replay;
    count(&replay->counts, event);
    follow_phase(player, event);
    if (event->kind == EVENT_KERNEL_TIME || event->kind == EVENT_POOL_SIZE)
        return;
    play_pool_sizes(player, event->time_ns);
    if (!play_compile(player, event))
        play_memory(player, event);
    player->work += is_work(event);
    if (player->is_torn_down)
        return;
    replay->duration_ns = MAX(replay->duration_ns, event->time_ns);
    replay->last_host_bytes = event->host_bytes ?: replay->last_host_bytes;
    replay->work = player->work;
}

bool replay_phase(struct replay *replay, const struct trace *trace, const struct site *sites,
                  struct survey *survey, size_t phase, struct error *error) {
    *replay = (struct replay){.trace = trace, .sites = sites, .phase = survey->phases[phase]};
    struct player player = {.replay = replay, .survey = survey};
    replay->has_pool_samples = survey->pools.has_samples;
    compiles_init(&replay->compiles, trace, sites);
    player.own_pid = trace_pid(trace);
    player.has_driver_calls = trace_run_value(trace, RUN_DRIVER_CALLS);
    play_memory_begin(&player);
    uses_init(&replay->uses, trace);
    step_counter_init(&player.steps, trace, sites, replay->phase.marker);
    pool_sizes_rewind(&survey->pool_sizes);

    bool is_read = trace_scan(trace, visit, &player, &replay->losses, error);

    replay->counts.disagreements = player.books.disagreements;
    player.is_read = player.is_torn_down = true;
    play_memory_end(&player);
    graphs_deinit(&player.graphs);
    step_counter_deinit(&player.steps);
    return is_read;
}

void replay_deinit(struct replay *replay) {
    makers_deinit(&replay->makers);
    uses_deinit(&replay->uses);
    series_deinit(&replay->allocated);
    series_deinit(&replay->reserved);
    series_deinit(&replay->sampled);
    series_deinit(&replay->unexplained);
    compiles_deinit(&replay->compiles);
    arrfree(replay->large_blocks);
}
