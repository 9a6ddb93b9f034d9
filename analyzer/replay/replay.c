#include "analyzer/replay/replay.h"

#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

void player_mark(struct player *player, uint32_t device, size_t moment, uint64_t time_ns) {
    if (!player->takes_inventories)
        return;
    struct replay *replay = player->replay;
    struct inventory *inventory = inventories_mark(&replay->inventories, device, moment);
    inventory->time_ns = time_ns;
    inventory->step = player->steps.steps;
    inventory->books = player->books.devices[device];
    inventory->outside = replay->devices[device].outside;
    inventory->overhead = replay->devices[device].overhead;
}

static void mark_all(struct player *player, size_t moment, uint64_t time_ns) {
    for (uint32_t device = 0; device < player->books.device_count; device++)
        player_mark(player, device, moment, time_ns);
}

static void mark_wishes(struct player *player, const struct event *event) {
    struct inventories *inventories = &player->replay->inventories;
    player->next_wish_ns = UINT64_MAX;
    for (size_t i = 0; i < arrlenu(inventories->wishes.moments) && !player->is_torn_down; i++) {
        struct wished_moment wish = inventories->wishes.moments[i];
        if (!inventories->have_come[i])
            player->next_wish_ns = MIN(player->next_wish_ns, wish.time_ns);
        bool is_due = wish.is_step
                          ? replay_has_steps(player->replay) && player->steps.steps >= wish.step
                          : event->time_ns > wish.time_ns;
        if (is_due && !inventories->have_come[i]) {
            inventories->have_come[i] = true;
            mark_all(player, MOMENT_WISHED + i, wish.is_step ? event->time_ns : wish.time_ns);
        }
    }
}

static void follow_phase(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    struct windows *windows = &replay->makers.windows;
    if (player->index == player->survey->teardown)
        mark_all(player, MOMENT_END, replay->duration_ns);
    player->is_torn_down = player->index++ >= player->survey->teardown;
    windows->has_ended = player->is_torn_down || player->work >= replay->phase.end_work;
    replay->makers.phase_has_begun = player->work >= replay->phase.first_work;
    bool is_in_phase = replay->makers.phase_has_begun && !windows->has_ended;
    if (is_in_phase && player->fold) {
        play_fold_steps(player, event);
    } else if (is_in_phase && step_counter_add(&player->steps, event)) {
        windows_start_step(windows, event->time_ns);
        if (replay_has_steps(replay))
            inventories_start_step(&replay->inventories);
    }
    if (!windows->has_ended)
        replay->phase_end_ns = MAX(replay->phase_end_ns, event->time_ns);
}

void replay_count(struct replay *replay, uint64_t kind, const struct event *event, uint64_t count) {
    struct event_counts *counts = &replay->counts;
    switch (kind) {
    case EVENT_LAUNCH:
        counts->kernels += count;
        replay->launches[event->name] += count;
        replay->devices[event->device].launches += count;
        break;
    case EVENT_KERNEL_TIME:
        counts->kernel_times += count;
        break;
    case EVENT_COPY:
        counts->copies += count;
        break;
    case EVENT_MEMSET:
        counts->memsets += count;
        break;
    case EVENT_RANGE_BEGIN:
        counts->ranges += count;
        break;
    case EVENT_GRAPH_LAUNCH:
        counts->graph_launches += count;
        break;
    case EVENT_GRAPH_UPDATE:
        counts->graph_updates += count;
        break;
    case EVENT_GAP:
        counts->gaps++;
        counts->dropped += event->count;
        break;
    case EVENT_TIMES_LOST:
        counts->times_dropped += event->count;
        break;
    default:
        break;
    }
}

static void play(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    replay_count(replay, event->kind, event, 1);
    follow_phase(player, event);
    if ((replay->phase.folds && play_fold(player, event)) || event->kind == EVENT_KERNEL_TIME ||
        event->kind == EVENT_POOL_SIZE)
        return;
    if (player->survey->pool_sizes.changes)
        play_pool_sizes(player, event->time_ns);
    if (event->time_ns >= player->next_wish_ns)
        mark_wishes(player, event);
    if (event->kind >= EVENT_LOOK && event->kind <= EVENT_AUTOGRAD_GRAPH)
        play_look(player, event);
    else if (!play_compile(player, event))
        play_memory(player, event);
    player->work += work_in(event);
    if (player->is_torn_down)
        return;
    replay->duration_ns = MAX(replay->duration_ns, event->time_ns);
    replay->last_host_bytes = event->host_bytes ?: replay->last_host_bytes;
    replay->work = player->work;
}

static void visit(void *context, const struct event *event) {
    struct player *player = context;
    const struct observer *observer = player->replay->inventories.wishes.observer;
    player->time_ns = event->time_ns;
    play(player, event);
    // Kernel times come late.
    if (observer && observer->on_event &&
        (!player->is_torn_down || event->kind == EVENT_KERNEL_TIME))
        observer->on_event(observer->context, player->replay, &player->books, event);
}

bool replay_phase(struct replay *replay, const struct trace *trace, const struct site *sites,
                  struct survey *survey, size_t phase, struct wishes wishes, struct error *error) {
    *replay = (struct replay){.trace = trace, .sites = sites, .phase = survey->phases[phase]};
    struct player player = {.replay = replay, .survey = survey, .takes_inventories = !phase};
    inventories_init(&replay->inventories, phase ? (struct wishes){0} : wishes);
    replay->launches = zeroed_array(trace->string_count, sizeof *replay->launches);
    replay->has_pool_samples = survey->pools.has_samples;
    compiles_init(&replay->compiles, trace, sites);
    player.own_pid =
        strtoull(trace_run_value(trace, RUN_NVML_PID) ?: "0", NULL, 10) ?: trace_pid(trace);
    player.has_driver_calls = trace_run_value(trace, RUN_DRIVER_CALLS);
    play_memory_begin(&player);
    uses_init(&replay->uses, trace);
    step_counter_init(&player.steps, trace, sites, replay->phase.marker);
    pool_sizes_rewind(&survey->pool_sizes);

    bool is_read = trace_scan(trace, visit, &player, &replay->losses, error);

    replay->counts.disagreements = player.books.disagreements;
    if (!player.is_torn_down)
        mark_all(&player, MOMENT_END, replay->duration_ns);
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
    series_deinit(&replay->others);
    inventories_deinit(&replay->inventories);
    layers_deinit(&replay->layers);
    holders_deinit(&replay->holders);
    arrfree(replay->compile_steps);
    free(replay->launches);
    compiles_deinit(&replay->compiles);
    arrfree(replay->large_blocks);
}
