#include "analyzer/predict/need/replay.h"

#include "analyzer/predict/allocator/trials.h"
#include "analyzer/predict/baseline.h"
#include "analyzer/predict/demand.h"
#include "analyzer/predict/need/unused.h"

// The least room is found to one part in so many.
#define ROOM_PRECISION 500

static struct demand play(const struct block *blocks, struct pool_settings settings,
                          uint64_t room) {
    struct schedule schedule = schedule_of(blocks);
    AUTO_FREE uint64_t *bytes = zeroed_array(arrlenu(blocks), sizeof *bytes);
    for (size_t i = 0; i < arrlenu(blocks); i++)
        bytes[i] = blocks[i].born_tick < blocks[i].died_tick ? blocks[i].requested_bytes : 0;
    struct demand demand = schedule_play(&schedule, bytes, settings, UINT64_MAX);
    demand.fits =
        !room || demand.peak_reserved <= room ||
        (demand.peak_allocated <= room && schedule_play(&schedule, bytes, settings, room).fits);
    arrfree(schedule.moves);
    return demand;
}

static void end_after_use(struct block *block) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is among blocks that were counted
    block->died_tick = MIN(block->died_tick, last_touch(block) + 1);
}

static void release_growth(const uint8_t *growth, struct block *blocks) {
    FOR_EACH (block, blocks) {
        if (growth[block->site] == SITE_SWELLS)
            block->requested_bytes = 0;
        else if (growth[block->site] == SITE_KEEPS_BLOCKS)
            end_after_use(block);
    }
}

static void release_unused(const struct step_model *model, struct block *blocks) {
    AUTO_FREE bool *is_named = zeroed_array(arrlenu(model->run->sites), sizeof *is_named);
    struct use_horizon horizon = use_horizon_of(model);
    for (size_t i = 0; i < model->recorded; i++) {
        if (is_unused(&horizon, &model->blocks[i])) {
            end_after_use(&blocks[i]);
            is_named[blocks[i].site] = true;
        }
    }
    // What one pass leaves to the next, every pass does.
    FOR_EACH (block, blocks) {
        const struct pass *pass = block->role == ROLE_ACTIVATION && is_named[block->site]
                                      ? step_model_pass_at(model, last_touch(block))
                                      : NULL;
        if (pass)
            block->died_tick = MIN(block->died_tick, step_model_pass_end(model, pass) - 1);
    }
}

struct replay replay_with(const struct step_model *model, enum replay_change change,
                          const uint8_t *growth, uint64_t room) {
    struct pool_settings settings = recorded_settings(model->run, model->device);
    struct block *blocks = model->blocks;
    UNSHARE(blocks);
    if (change == REPLAY_WITHOUT_GROWTH)
        release_growth(growth, blocks);
    if (change == REPLAY_WITHOUT_UNUSED)
        release_unused(model, blocks);
    bool is_changed =
        change == REPLAY_EXPANDABLE
            ? !settings.is_expandable
            : blocks && memcmp(blocks, model->blocks, arrlenu(blocks) * sizeof *blocks) != 0;
    settings.is_expandable |= change == REPLAY_EXPANDABLE;
    struct demand demand = is_changed
                               ? play(blocks, settings, (uint64_t)((double)room * (1 - HEADROOM)))
                               : (struct demand){0};
    arrfree(blocks);
    return (struct replay){demand.peak_allocated, demand.fits};
}

uint64_t replay_least_room(const struct step_model *model) {
    const struct device_history *history = &model->run->devices[model->device];
    uint64_t enough = history->peak_reserved;
    for (uint64_t too_little = history->peak_allocated;
         enough > too_little + MAX(too_little / ROOM_PRECISION, PAGE_BYTES);) {
        uint64_t room = (enough + too_little) / 2;
        if (play(model->blocks, recorded_settings(model->run, model->device), room).fits)
            enough = room;
        else
            too_little = room;
    }
    return enough;
}
