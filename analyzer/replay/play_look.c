#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

static void play_tensor(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    struct block *block = books_find(&player->books, event->address);
    if (!block)
        return;
    player->roles.states_named += event->role == ROLE_OPTIMIZER_STATE;
    if (event->role != ROLE_OTHER) {
        block->upbringing.role = (uint8_t)event->role;
        block->layer = event->role == ROLE_WORKSPACE ? block->layer : event->instance;
    } else if (event->instance) {
        layers_tie(&replay->layers, event->instance, block->layer, block->bytes);
    }
    // Weights that are garbage were not loaded to be used.
    replay->makers.all[block->maker].was_abandoned |= event->hold & HOLD_GARBAGE;
    if (event->name)
        holders_add_block(&replay->holders, event, block->maker, block->bytes);
}

void play_look(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    if (!player->takes_inventories)
        return;
    if (event->kind == EVENT_LOOK)
        holders_begin_look(&replay->holders, &replay->makers, player->steps.steps, event->count);
    else if (event->kind == EVENT_LAYER)
        layers_add(&replay->layers, event);
    else if (event->kind == EVENT_TENSOR)
        play_tensor(player, event);
    else
        holders_add_graph(&replay->holders, event);
}
