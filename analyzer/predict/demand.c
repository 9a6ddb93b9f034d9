#include "analyzer/predict/demand.h"

#include "analyzer/base/containers.h"

static int by_tick(const void *a, const void *b) {
    return ORDER(((const struct move *)a)->tick, ((const struct move *)b)->tick);
}

struct schedule schedule_of(const struct block *blocks) {
    struct schedule schedule = {blocks, NULL};
    for (uint32_t i = 0; i < arrlenu(blocks); i++) {
        arrput(schedule.moves, ((struct move){blocks[i].born_tick, i, false}));
        arrput(schedule.moves, ((struct move){blocks[i].died_tick, i, true}));
    }
    SORT(schedule.moves, by_tick);
    return schedule;
}

uint64_t schedule_peak(const struct schedule *schedule, const uint64_t *bytes) {
    uint64_t level = 0;
    uint64_t peak = 0;
    FOR_EACH (move, schedule->moves) {
        level += move->is_free ? -bytes[move->block] : bytes[move->block];
        peak = MAX(peak, level);
    }
    return peak;
}

struct card {
    struct pool_model *pool;
    uint64_t direct;
    uint64_t peak_direct;
};

// The pool gets what the other blocks leave at their own peak.
static void open_cards(const struct schedule *schedule, const uint64_t *bytes,
                       struct pool_settings settings, uint64_t room, struct card **cards) {
    FOR_EACH (move, schedule->moves) {
        const struct block *block = &schedule->blocks[move->block];
        while (arrlenu(*cards) <= block->device)
            arrput(*cards, (struct card){0});
        struct card *card = &(*cards)[block->device];
        if (block->account != ACCOUNT_POOL)
            card->direct += move->is_free ? -bytes[move->block] : bytes[move->block];
        card->peak_direct = MAX(card->peak_direct, card->direct);
    }
    FOR_EACH (card, *cards)
        card->pool = pool_model_create(settings, room - MIN(room, card->peak_direct));
}

static void note_peaks(struct demand *demand, const struct card *cards, uint64_t tick) {
    uint64_t allocated = 0;
    uint64_t reserved = 0;
    FOR_EACH (card, cards) {
        allocated += card->direct + pool_model_totals(card->pool).allocated;
        reserved += card->direct + pool_model_totals(card->pool).reserved;
    }
    if (allocated > demand->peak_allocated)
        demand->peak_tick = tick;
    demand->peak_allocated = MAX(demand->peak_allocated, allocated);
    demand->peak_reserved = MAX(demand->peak_reserved, reserved);
}

struct demand schedule_play(const struct schedule *schedule, const uint64_t *bytes,
                            struct pool_settings settings, uint64_t room) {
    struct card *cards = NULL;
    open_cards(schedule, bytes, settings, room, &cards);
    AUTO_FREE struct piece **pieces = zeroed_array(arrlenu(schedule->blocks), sizeof *pieces);
    struct demand demand = {.fits = true};
    for (size_t i = 0; cards && i < arrlenu(schedule->moves) && demand.fits; i++) {
        struct move move = schedule->moves[i];
        const struct block *block = &schedule->blocks[move.block];
        struct card *card = &cards[block->device];
        uint64_t size = bytes[move.block];
        if (!size)
            continue;
        if (block->account != ACCOUNT_POOL)
            demand.fits = (card->direct += move.is_free ? -size : size) <= room;
        else if (move.is_free)
            pool_model_free(card->pool, pieces[move.block]);
        else
            demand.fits =
                (pieces[move.block] = pool_model_allocate(card->pool, size, block->stream));
        note_peaks(&demand, cards, move.tick);
    }
    FOR_EACH (card, cards)
        pool_model_destroy(card->pool);
    arrfree(cards);
    return demand;
}
