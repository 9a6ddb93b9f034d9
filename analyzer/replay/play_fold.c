// Inside a fold, steps go by with the work that was left out, and a stack never counts as holding
// less than its floor.
#include <math.h>

#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

static void begin(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    const struct fold *folds = replay->phase.folds;
    player->fold = player->folds_begun < arrlenu(folds) ? &folds[player->folds_begun++] : NULL;
    player->steps_before_fold = player->steps.steps;
    player->last_fold_ns = event->time_ns;
    if (!player->fold)
        return;
    makers_clear_floors(&replay->makers);
    FOR_EACH (floor, player->fold->floors) {
        struct event block = {EVENT_ALLOC, .stack = floor->stack, .device = floor->device,
                              .origin = floor->origin};
        if (floor->origin != ORIGIN_PINNED && (floor->stack || !player->last_python_stack)) {
            uint32_t maker = player_find_maker(player, &block, floor->stack);
            replay->makers.all[maker].floor += floor->bytes;
        }
    }
    makers_apply_floors(&replay->makers);
}

void play_fold_steps(struct player *player, const struct event *event) {
    const struct fold *fold = player->fold;
    struct replay *replay = player->replay;
    double done = (double)(player->work + work_in(event) - fold->first_work);
    double share = fold->work ? fmin(done / (double)fold->work, 1) : 1;
    uint64_t due = player->steps_before_fold + (uint64_t)round(share * (double)fold->steps);
    if (due > player->steps.steps) {
        windows_start_steps(&replay->makers.windows, due - player->steps.steps,
                            MIN(player->last_fold_ns, event->time_ns), event->time_ns);
        player->steps.folded_steps += due - player->steps.steps;
        player->steps.steps = due;
    }
    player->last_fold_ns = event->time_ns;
}

static void add_sums(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    replay_count(replay, event->handle, event, event->count);
    if (event->handle == EVENT_ALLOC &&
        counts_as_allocated(account_for(event, &replay->sites[event->stack]))) {
        replay->counts.allocations += event->count;
        replay->counts.frees += event->count;
    }
}

bool play_fold(struct player *player, const struct event *event) {
    bool has_left = player->has_floors && !player->fold && event->kind != EVENT_FOLD_BEGIN;
    if (has_left) {
        makers_clear_floors(&player->replay->makers);
        makers_apply_floors(&player->replay->makers);
    }
    if (event->kind == EVENT_FOLD_BEGIN)
        begin(player, event);
    player->has_floors = player->fold;
    if (event->kind == EVENT_FOLD_END)
        player->fold = NULL;
    if (event->kind == EVENT_FOLD_SITE)
        add_sums(player, event);
    return event->kind == EVENT_FOLD_BEGIN || event->kind == EVENT_FOLD_END ||
           event->kind == EVENT_FOLD_SITE;
}
