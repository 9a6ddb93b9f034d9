#include "analyzer/replay/inventory.h"

#include "analyzer/support/containers.h"

void inventories_init(struct inventories *inventories, struct wishes wishes) {
    *inventories = (struct inventories){
        .wishes = wishes, .have_come = zeroed_array(arrlenu(wishes.moments), sizeof(bool))};
}

void inventories_deinit(struct inventories *inventories) {
    for (size_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        FOR_EACH (inventory, inventories->taken[device])
            arrfree(inventory->entries);
        arrfree(inventories->taken[device]);
    }
    free(inventories->have_come);
    arrfree(inventories->history);
    arrfree(inventories->step_ticks);
}

struct inventory *inventories_mark(struct inventories *inventories, uint32_t device,
                                   size_t moment) {
    while (arrlenu(inventories->taken[device]) <= moment)
        arrput(inventories->taken[device], (struct inventory){0});
    struct inventory *inventory = &inventories->taken[device][moment];
    inventory->is_taken = true;
    inventory->tick = inventories->tick;
    if (inventory->entries)
        arrdeln(inventory->entries, 0, arrlen(inventory->entries));
    return inventory;
}

static bool keeps_history(const struct inventories *inventories, uint64_t tick) {
    return inventories->wishes.has_history && tick <= MAX_HISTORY_TICKS;
}

void inventories_start_step(struct inventories *inventories) {
    if (keeps_history(inventories, inventories->tick))
        arrput(inventories->step_ticks, inventories->tick);
}

void inventories_add_birth(struct inventories *inventories, struct block *block) {
    block->born_tick = ++inventories->tick;
}

void inventories_add_death(struct inventories *inventories, const struct block *block,
                           enum role role, enum lifetime lifetime) {
    struct entry entry = {block->address,
                          block->bytes,
                          block->bytes - block->spare_bytes,
                          block->stream,
                          block->layer,
                          block->born_tick,
                          ++inventories->tick,
                          block->maker,
                          block->device,
                          block->account,
                          block->origin,
                          role,
                          block->upbringing.birthplace,
                          lifetime};
    FOR_EACH (inventory, inventories->taken[block->device])
        if (block->born_tick <= inventory->tick)
            arrput(inventory->entries, entry);
    if (keeps_history(inventories, block->born_tick) && is_allocated(block))
        arrput(inventories->history, entry);
}

const struct inventory *inventory_at(const struct inventories *inventories, uint32_t device,
                                     size_t moment) {
    const struct inventory *taken = inventories->taken[device];
    return moment < arrlenu(taken) && taken[moment].is_taken ? &taken[moment] : NULL;
}
