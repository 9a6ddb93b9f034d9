#include "analyzer/input/profile/profile_player.h"

#include "analyzer/base/containers.h"

// Made-up addresses start here, above any real one.
#define FIRST_MADE_UP (1ULL << 60)

struct open_call {
    uint64_t end_ns;
    uint32_t layer;
    uint32_t frame;
    uint32_t stack; // 0 until an allocation needs it
    bool is_in_operator;
    bool is_backward;
};

struct place {
    uint64_t device;
    uint64_t spot; // an address; or in a profile that has none, a size
};

struct playing {
    const struct profile *profile;
    struct thread_calls {
        uint32_t key;
        struct open_call *calls;
    } * threads;
    // The blocks at each place, the newest last.
    struct pile {
        struct place key;
        struct live_block {
            uint64_t address;
            uint64_t bytes;
        } * blocks;
    } * piles;
    uint64_t made_up;
    uint64_t start_ns;
    uint64_t allocated[TRACE_MAX_DEVICES];
    uint64_t reserved[TRACE_MAX_DEVICES];
};

static struct place place_of_block(const struct record *record) {
    return (struct place){record->device, record->address ?: record->bytes};
}

static uint64_t add_block(struct playing *playing, const struct record *record) {
    struct place place = place_of_block(record);
    struct live_block block = {record->address ?: FIRST_MADE_UP + playing->made_up, record->bytes};
    playing->made_up += record->address ? 0 : record->bytes;
    playing->allocated[record->device] += record->bytes;
    if (hmgeti(playing->piles, place) < 0)
        hmputs(playing->piles, (struct pile){.key = place});
    struct pile *pile = hmgetp(playing->piles, place);
    arrput(pile->blocks, block);
    return block.address;
}

// Returns its address, or 0.
static uint64_t take_block(struct playing *playing, const struct record *record) {
    struct place place = place_of_block(record);
    struct pile *pile = hmgetp_null(playing->piles, place);
    if (!pile)
        return 0;
    struct live_block block = arrpop(pile->blocks);
    playing->allocated[record->device] -= block.bytes;
    if (!arrlen(pile->blocks)) {
        arrfree(pile->blocks);
        (void)hmdel(playing->piles, place);
    }
    return block.address;
}

static void forget_blocks(struct playing *playing) {
    for (ptrdiff_t i = 0; i < hmlen(playing->piles); i++)
        arrfree(playing->piles[i].blocks);
    hmfree(playing->piles);
    memset(playing->allocated, 0, sizeof playing->allocated);
}

static void tell_totals(struct playing *playing, uint8_t device, uint64_t reserved,
                        uint64_t time_ns) {
    if (reserved != playing->reserved[device])
        builder_event(playing->profile->builder,
                      &(struct event){.kind = EVENT_POOL_TOTALS,
                                      .time_ns = time_ns,
                                      .device = device,
                                      .bytes = playing->allocated[device],
                                      .reserved_bytes = reserved});
    playing->reserved[device] = reserved;
}

static void tell_older(struct playing *playing, const struct record *record) {
    builder_event(playing->profile->builder, &(struct event){.kind = EVENT_PRESENT,
                                                             .device = record->device,
                                                             .origin = ORIGIN_POOL,
                                                             .address = add_block(playing, record),
                                                             .bytes = record->bytes});
}

// A block that is freed but was never allocated is older than the profile. What else the first
// total had in it becomes one block.
static void add_older_blocks(struct playing *playing) {
    struct record *older = NULL;
    for (struct record record; sorter_next(playing->profile->sorter, &record);) {
        playing->start_ns = MIN(playing->start_ns, record.time_ns);
        if (record.kind == EVENT_ALLOC)
            add_block(playing, &record);
        else if (record.kind == EVENT_FREE && !take_block(playing, &record))
            arrput(older, record);
    }
    forget_blocks(playing);
    FOR_EACH (record, older)
        tell_older(playing, record);
    arrfree(older);
    for (uint8_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        struct first_total total = playing->profile->first_totals[device];
        if (total.allocated > playing->allocated[device])
            tell_older(playing,
                       &(struct record){.address = FIRST_MADE_UP - (device + 1) * TRACE_MAX_BYTES,
                                        .bytes = total.allocated - playing->allocated[device],
                                        .device = device});
        tell_totals(playing, device, total.reserved, 0);
    }
}

static struct open_call **calls_at(struct playing *playing, const struct record *record) {
    if (hmgeti(playing->threads, record->thread) < 0)
        hmputs(playing->threads, (struct thread_calls){.key = record->thread});
    struct open_call **calls = &hmgetp(playing->threads, record->thread)->calls;
    while (arrlen(*calls) && arrlast(*calls).end_ns < record->time_ns + (record->duration_ns > 0))
        (void)arrpop(*calls);
    return calls;
}

// Of operators that call operators, only the first is a frame.
static void open_call(struct playing *playing, const struct record *record) {
    struct open_call **calls = calls_at(playing, record);
    struct open_call outer = arrlen(*calls) ? arrlast(*calls) : (struct open_call){0};
    struct open_call call = {.end_ns = record->time_ns + record->duration_ns,
                             .layer = outer.layer,
                             .is_backward = outer.is_backward || record->kind == RECORD_BACKWARD};
    if (record->kind == RECORD_LAYER_CALL)
        call.layer = record->row;
    else if (record->kind == RECORD_PYTHON_CALL || (!outer.is_in_operator && !call.is_backward))
        call.frame = record->row;
    call.is_in_operator = record->kind == RECORD_OPERATOR;
    if (call.frame && record->address)
        call.stack = builder_call(playing->profile->builder, (uint32_t)record->address, call.frame);
    if (arrlen(*calls) < TRACE_MAX_STACK_DEPTH)
        arrput(*calls, call);
}

static void add_caller(struct playing *playing, const struct record *record, struct event *event) {
    struct open_call *calls = *calls_at(playing, record);
    FOR_EACH (call, calls) {
        call->stack =
            call->stack
                ?: builder_call(playing->profile->builder, (uint32_t)event->stack, call->frame);
        event->stack = call->stack;
        event->instance = call->layer;
    }
}

static void play_memory_record(struct playing *playing, const struct record *record,
                               struct event event) {
    add_caller(playing, record, &event);
    event.origin = ORIGIN_POOL;
    if (record->kind != EVENT_FREE)
        tell_totals(playing, record->device, record->reserved_bytes, event.time_ns);
    if (record->kind != EVENT_FAILURE)
        event.address = (record->kind == EVENT_ALLOC ? add_block : take_block)(playing, record);
    builder_event(playing->profile->builder, &event);
    tell_totals(playing, record->device, record->reserved_bytes, event.time_ns);
}

static void play(struct playing *playing, const struct record *record) {
    struct builder *builder = playing->profile->builder;
    struct event event = {.kind = record->kind,
                          .time_ns = record->time_ns - playing->start_ns,
                          .thread = record->thread,
                          .device = record->device,
                          .bytes = record->bytes,
                          .name = record->row,
                          .stream = record->stream,
                          .correlation = record->correlation};
    if (record->kind >= RECORD_PYTHON_CALL) {
        open_call(playing, record);
    } else if (record->kind <= EVENT_FAILURE) {
        play_memory_record(playing, record, event);
    } else {
        builder_event(builder, &event);
        event.kind = EVENT_KERNEL_TIME;
        event.start_ns = event.time_ns;
        event.duration_ns = record->duration_ns;
        if (record->kind == EVENT_LAUNCH)
            builder_event(builder, &event);
    }
}

bool profile_play(const struct profile *profile, struct error *error) {
    struct playing playing = {.profile = profile, .start_ns = UINT64_MAX};
    if (!sorter_rewind(profile->sorter, error))
        return false;
    add_older_blocks(&playing);
    sorter_rewind(profile->sorter, error);
    for (struct record record; sorter_next(profile->sorter, &record);)
        play(&playing, &record);
    forget_blocks(&playing);
    for (ptrdiff_t i = 0; i < hmlen(playing.threads); i++)
        arrfree(playing.threads[i].calls);
    hmfree(playing.threads);
    return true;
}
