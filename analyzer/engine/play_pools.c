// Each pool's own totals. While the events play, its `final` figures are the present ones.
#include "analyzer/engine/state.h"

COLD static uint32_t find_or_add_pool(struct engine *engine, struct pool_history pool) {
    uint64_t key = (uint64_t)pool.id << 16 | pool.device << 8 | pool.account;
    if (hmgeti(engine->known_pools, key) < 0) {
        if (pool.id < arrlenu(engine->declared_pools)) {
            pool.name = engine->declared_pools[pool.id].name;
            pool.kind = engine->declared_pools[pool.id].kind;
            pool.location = engine->declared_pools[pool.id].location;
        }
        arrput(engine->run.pools, pool);
        hmput(engine->known_pools, key, (uint32_t)arrlen(engine->run.pools));
    }
    return hmget(engine->known_pools, key);
}

uint32_t find_pool(struct engine *engine, uint32_t id, uint32_t device, enum account account) {
    // A segment with no id could be any pool's.
    if (account == ACCOUNT_SEGMENT || (account == ACCOUNT_OTHER_SEGMENT && id))
        account = account == ACCOUNT_SEGMENT ? ACCOUNT_POOL : ACCOUNT_OTHER_POOL;
    const struct pool_history *last =
        engine->last_pool ? &engine->run.pools[engine->last_pool - 1] : NULL;
    if (last && last->id == id && last->device == device && last->account == account)
        return engine->last_pool;
    if (account != ACCOUNT_POOL && account != ACCOUNT_OTHER_POOL && account != ACCOUNT_HOST_POOL)
        return 0;
    return engine->last_pool = find_or_add_pool(
               engine, (struct pool_history){.id = id, .device = device, .account = account});
}

void change_pool(struct engine *engine, const struct live_block *live, bool is_gain) {
    struct pool_history *pool = &engine->run.pools[live->pool - 1];
    uint64_t change = is_gain ? live->block.bytes : -live->block.bytes;
    if (live->block.account == pool->account) {
        pool->final_allocated += change;
        pool->peak_allocated = MAX(pool->peak_allocated, pool->final_allocated);
    } else if (is_segment(&live->block)) {
        pool->final_reserved += change;
        pool->peak_reserved = MAX(pool->peak_reserved, pool->final_reserved);
    }
}

static void add_heap(struct engine *engine, const struct event *event) {
    struct live_block *outer = live_memory_find_outer(&engine->memory, event->address);
    if (outer)
        live_memory_claim(
            &engine->memory, outer, ACCOUNT_OTHER_SEGMENT,
            find_pool(engine, (uint32_t)event->pool, outer->block.device, ACCOUNT_OTHER_POOL));
    live_memory_apply(&engine->memory, event);
}

void play_arena_growth(struct engine *engine, const struct event *event) {
    struct arena_growth *arenas = &engine->run.arenas;
    if (event->instance > arenas->last_session) {
        arenas->sessions++;
        arenas->last_session = event->instance;
    } else if (arenas->inputs && event->signature) {
        arenas->calls++;
        arenas->for_new_inputs += event->signature != arenas->inputs;
    }
    arenas->inputs = (uint32_t)event->signature;
}

void play_pool(struct engine *engine, const struct event *event) {
    if (event->kind == EVENT_POOL_HEAP) {
        add_heap(engine, event);
    } else if (event->pool) {
        EXTEND(engine->declared_pools, event->pool + 1);
        engine->declared_pools[event->pool] = (struct pool_history){
            .name = (uint32_t)event->name, .kind = event->pool_kind, .location = event->location};
    }
}
