#include "analyzer/replay/holders.h"

#include "analyzer/support/containers.h"

void holders_deinit(struct holders *holders) {
    hmfree(holders->all);
    hmfree(holders->graphs);
    arrfree(holders->most_sought);
    arrfree(holders->latest);
}

void holders_begin_look(struct holders *holders, const struct makers *makers, uint64_t step,
                        bool is_cut_short) {
    holders->looks++;
    holders->step = step;
    for (size_t id = 0; id < hmlenu(makers->all) && !is_cut_short; id++) {
        if (id == arrlenu(holders->most_sought))
            arrput(holders->most_sought, 0);
        holders->most_sought[id] = MAX(holders->most_sought[id], makers->all[id].level);
    }
}

static struct holder_key key_of(const struct event *event, uint32_t maker) {
    return (struct holder_key){(uint32_t)event->name, (uint32_t)event->signature,
                               (uint32_t)event->hold, maker};
}

void holders_add_block(struct holders *holders, const struct event *event, uint32_t maker,
                       uint64_t bytes) {
    struct holder_key key = key_of(event, maker);
    if (hmgeti(holders->all, key) < 0) {
        while (arrlenu(holders->latest) <= maker)
            arrput(holders->latest, 0);
        hmputs(holders->all, ((struct holder){.key = key, .earlier = holders->latest[maker]}));
        holders->latest[maker] = (uint32_t)hmlenu(holders->all);
    }
    struct holder *holder = hmgetp(holders->all, key);
    if (holder->latest.look != holders->looks)
        holder->latest = (struct holding){.look = holders->looks, .step = holders->step};
    holder->latest.bytes += bytes;
    holder->latest.blocks++;
    if (holder->latest.bytes >= holder->most.bytes)
        holder->most = holder->latest;
}

void holders_add_graph(struct holders *holders, const struct event *event) {
    struct holder_key key = key_of(event, 0);
    if (hmgeti(holders->graphs, key) < 0)
        hmputs(holders->graphs, ((struct autograd_graph){key, event->count, 0}));
    struct autograd_graph *graph = hmgetp(holders->graphs, key);
    graph->most_nodes = MAX(graph->most_nodes, event->count);
}
