// What is needed only while the events play, and the parts that play them.
#pragma once

#include "analyzer/replay/graphs.h"
#include "analyzer/replay/replay.h"

struct object {
    struct object_key {
        uint64_t handle;
        uint64_t type;
    } key;
    uint64_t context;
    uint32_t maker;
    uint64_t born_step;
    struct birth birth;
};

struct player {
    struct replay *replay;
    struct survey *survey;
    struct books books;
    struct graphs graphs;
    struct step_counter steps;
    struct roles roles;
    struct pages pages;
    struct object *objects;
    uint64_t own_pid;
    uint64_t index;
    uint64_t time_ns;
    uint64_t work;
    bool has_driver_calls;
    bool takes_inventories;
    bool has_called_layer;
    bool is_torn_down;
    bool is_read;

    const struct fold *fold; // that is playing, or NULL
    size_t folds_begun;
    uint64_t steps_before_fold;
    uint64_t last_fold_ns;
    bool has_floors;
    uint64_t next_wish_ns; // no wished moment can come sooner

    uint32_t last_python_stack;
    uint32_t backward_stack;
    uint64_t backward_thread;
};

// Before the event that is playing.
static inline struct position player_position(const struct player *player) {
    return (struct position){player->steps.steps, player->work};
}

void play_memory_begin(struct player *player);
// Lets go of what is still alive, which makes survivors of it.
void play_memory_end(struct player *player);
// Plays an event through the books.
void play_memory(struct player *player, const struct event *event);
// Brings the driver's pools to the size that they had at this time.
void play_pool_sizes(struct player *player, uint64_t time_ns);

uint32_t player_find_maker(struct player *player, const struct event *event, uint32_t shown_stack);
// Counts so many events of a kind, which are otherwise like this one.
void replay_count(struct replay *replay, uint64_t kind, const struct event *event, uint64_t count);

// True if the event is a fold's own, and needs no more.
bool play_fold(struct player *player, const struct event *event);
// Starts the steps that go by in a fold, up to this event.
void play_fold_steps(struct player *player, const struct event *event);

// Plays what NVML says.
void play_sample(struct player *player, const struct event *event);
// Plays what the helper found in a look.
void play_look(struct player *player, const struct event *event);

// Makes now that moment on the device, in place of any earlier one.
void player_mark(struct player *player, uint32_t device, size_t moment, uint64_t time_ns);

// Plays what the event means for compiles and graphs. True if it must be kept from the books.
bool play_compile(struct player *player, const struct event *event);
