#include "analyzer/replay/player.h"

static void play_reading(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    struct device_history *device = &replay->devices[event->device];
    if (player->is_torn_down)
        return;
    overhead_read(&device->overhead, event, &player->books.devices[event->device],
                  !player->has_driver_calls ? CONTEXT_UNSEEN
                  : device->live_contexts   ? CONTEXT_ALIVE
                                            : CONTEXT_ABSENT);
    uint64_t others = 0;
    for (size_t i = 0; i < player->books.device_count; i++)
        others += (uint64_t)replay->devices[i].overhead.other_process_bytes;
    series_set(&replay->others, &replay->makers.windows, others);
}

// Where there are no readings, the samples that follow a failure are the first to show it.
static void amend_failure(struct player *player, uint32_t device) {
    struct replay *replay = player->replay;
    const struct failure *failure = &replay->failures.last;
    if (replay->failures.is_pending && failure->device == device &&
        !replay->devices[device].overhead.is_read &&
        device_reserved(&failure->books) == device_reserved(&player->books.devices[device]) &&
        inventory_at(&replay->inventories, device, MOMENT_FAILURE))
        replay->inventories.taken[device][MOMENT_FAILURE].outside = replay->devices[device].outside;
}

void play_sample(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    struct device_history *device = &replay->devices[event->device];
    if (event->kind == EVENT_READING) {
        play_reading(player, event);
        return;
    }
    if (event->kind == EVENT_DEVICE_FREE) {
        device->outside.knows_free = true;
        device->outside.free_bytes = event->free_bytes;
        return;
    }
    if ((device->had_context || device->overhead.is_read) && player->has_driver_calls &&
        !device->live_contexts)
        return;
    outside_apply(&device->outside, event, device_reserved(&player->books.devices[event->device]),
                  player->own_pid);
    amend_failure(player, (uint32_t)event->device);
    uint64_t unexplained = 0;
    for (size_t i = 0; i < player->books.device_count; i++)
        unexplained += outside_own_bytes(&replay->devices[i].outside);
    series_set(&replay->unexplained, &replay->makers.windows, unexplained);
}
