#include "analyzer/report/named_pools.h"

#include "analyzer/base/containers.h"

#define COMMUNICATORS_NAMED 4

struct pool_bytes server_pool_bytes(const struct summary *run, const struct snapshot *snapshot,
                                    enum server_pool pool) {
    struct pool_bytes bytes = {0};
    FOR_EACH (block, snapshot ? snapshot->blocks : NULL) {
        if (stack_of_block(run, block)->server_pool != pool)
            continue;
        bytes.allocated +=
            block->account == ACCOUNT_POOL || block->account == ACCOUNT_DIRECT ? block->bytes : 0;
        bytes.reserved += block->account == ACCOUNT_SEGMENT ? block->bytes : 0;
    }
    bytes.reserved = MAX(bytes.reserved, bytes.allocated);
    return bytes;
}

static void add_to(struct ledger_item **items, enum ledger_line line, const char *name,
                   double bytes) {
    FOR_EACH (item, *items) {
        if (item->line == line && strcmp(item->name, name) == 0) {
            item->bytes += bytes;
            return;
        }
    }
    arrput(*items, ((struct ledger_item){line, name, bytes}));
}

static const char *pool_name(const struct summary *run, const struct block *block,
                             struct texts *texts) {
    uint32_t pool = run->sites[block->site].pool;
    enum server_pool server = stack_of_block(run, block)->server_pool;
    if (server)
        return SERVER_POOL_NAMES[server];
    const char *name = pool ? run->trace->strings[run->pools[pool - 1].name] : "";
    return *name ? text_format(texts, "%s", name) : "unnamed";
}

// A segment is known by what first took it, and others may use its spare room.
static void add_pools(const struct summary *run, const struct snapshot *snapshot,
                      struct ledger *ledger, struct texts *texts) {
    AUTO_FREE const char **names = zeroed_array(arrlenu(run->sites), sizeof *names);
    struct ledger_item *items = NULL;
    FOR_EACH (block, snapshot->blocks) {
        bool is_inside = block->account == ACCOUNT_POOL || block->account == ACCOUNT_OTHER_POOL;
        if (block->account == ACCOUNT_DIRECT && stack_of_block(run, block)->server_pool)
            add_to(&ledger->items, LINE_DIRECT, pool_name(run, block, texts), (double)block->bytes);
        if (!is_inside && !is_segment(block))
            continue;
        const char *name = names[block->site] = names[block->site] ?: pool_name(run, block, texts);
        add_to(&items, LINE_POOL_IN_USE, name, is_inside ? (double)block->bytes : 0);
        add_to(&items, LINE_POOL_CACHED, name,
               is_inside ? -(double)block->bytes : (double)block->bytes);
    }
    if (arrlen(items) > 2)
        FOR_EACH (item, items)
            if (item->bytes > 0)
                add_to(&ledger->items, item->line, item->name,
                       fmin(item->bytes, ledger->lines[item->line]));
    arrfree(items);
}

static void add_communicators(const struct summary *run, const struct snapshot *snapshot,
                              struct ledger *ledger, struct texts *texts) {
    size_t first = arrlenu(ledger->items);
    FOR_EACH (block, snapshot->blocks) {
        if (!stack_of_block(run, block)->in_nccl ||
            (block->account != ACCOUNT_DIRECT && block->account != ACCOUNT_FRAMEWORK_LIBRARY))
            continue;
        const char *name = block->communicator
                               ? text_format(texts, "NCCL communicator %u", block->communicator)
                               : "NCCL";
        bool is_known = false;
        FOR_EACH (item, ledger->items)
            is_known |= strcmp(item->name, name) == 0;
        bool has_room = arrlenu(ledger->items) - first < COMMUNICATORS_NAMED;
        add_to(&ledger->items, LINE_LIBRARIES, is_known || has_room ? name : "NCCL, the others",
               (double)block->bytes);
    }
}

void ledger_add_items(const struct summary *run, const struct snapshot *snapshot,
                      struct ledger *ledger, struct texts *texts) {
    ledger->sleeping = (double)snapshot->usage.bytes[ACCOUNT_UNMAPPED];
    ledger->pinned = trace_run_value(run->trace, RUN_DRIVER_CALLS)
                         ? (double)snapshot->usage.bytes[ACCOUNT_PINNED]
                         : NAN;
    add_pools(run, snapshot, ledger, texts);
    add_communicators(run, snapshot, ledger, texts);
}
