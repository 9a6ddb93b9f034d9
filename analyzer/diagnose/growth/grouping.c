#include "analyzer/diagnose/growth/grouping.h"

#include "analyzer/base/containers.h"

// An autograd graph keeps some tensors and frees those between them: a few at most.
#define MAX_FLOW_HOPS 4
// Pairs are compared, so beyond this many rises only neighbours are.
#define MAX_COMPARED 512

struct grouping {
    const struct loop *loop;
    const struct rise *rises;
    size_t *leaders;
};

static size_t leader_of(struct grouping *grouping, size_t index) {
    while (grouping->leaders[index] != index)
        index = grouping->leaders[index] = grouping->leaders[grouping->leaders[index]];
    return index;
}

static void join(struct grouping *grouping, size_t a, size_t b) {
    size_t first = leader_of(grouping, a);
    size_t second = leader_of(grouping, b);
    grouping->leaders[MAX(first, second)] = MIN(first, second);
}

static struct site_key key_of(const struct grouping *grouping, size_t index) {
    return rising_site(grouping->loop, &grouping->rises[index])->key;
}

static bool is_library_state(const struct loop *loop, struct site_key key) {
    return key.makes != MAKES_BLOCKS || loop->run->stacks[key.stack].library_entry;
}

static bool are_alike(const struct grouping *grouping, size_t a, size_t b) {
    struct site_key first = key_of(grouping, a);
    struct site_key second = key_of(grouping, b);
    return first.device == second.device && first.makes == second.makes &&
           is_pinned(first.origin) == is_pinned(second.origin) &&
           is_library_state(grouping->loop, first) == is_library_state(grouping->loop, second);
}

static bool keep_time(const struct grouping *grouping, size_t a, size_t b) {
    const struct trend *first = &grouping->rises[a].trend;
    const struct trend *second = &grouping->rises[b].trend;
    uint64_t apart =
        MAX(first->first.at, second->first.at) - MIN(first->first.at, second->first.at);
    return apart <= 2 * MAX(first->pause, second->pause) && first->rises <= 2 * second->rises &&
           second->rises <= 2 * first->rises;
}

// The path that held most of a site's blocks, or NULL.
static const char *main_holder(const struct grouping *grouping, size_t index) {
    const struct holder *most = NULL;
    FOR_EACH (holder, rising_site(grouping->loop, &grouping->rises[index])->holders)
        most = !most || holder->most.old_bytes > most->most.old_bytes ? holder : most;
    return most && most->most.old_bytes && !(most->key.hold & (HOLD_GARBAGE | HOLD_NATIVE))
               ? grouping->loop->run->trace->strings[most->key.path]
               : NULL;
}

static bool share_a_holder(const struct grouping *grouping, size_t a, size_t b) {
    const char *first = main_holder(grouping, a);
    const char *second = main_holder(grouping, b);
    return first && second && strncmp(first, second, container_size(first) ?: SIZE_MAX) == 0;
}

static bool share_a_call(const struct grouping *grouping, size_t a, size_t b) {
    const struct trace *trace = grouping->loop->run->trace;
    const struct stack_info *stacks = grouping->loop->run->stacks;
    uint32_t first = key_of(grouping, a).shown_stack;
    uint32_t second = key_of(grouping, b).shown_stack;
    if (trace->stacks[stacks[first].own].frame == trace->stacks[stacks[second].own].frame)
        return true;
    if (share_a_holder(grouping, a, b))
        return true;
    if (!keep_time(grouping, a, b))
        return false;
    uint32_t entry = stacks[key_of(grouping, a).stack].library_entry;
    uint32_t other_entry = stacks[key_of(grouping, b).stack].library_entry;
    if (entry && other_entry)
        return strcmp(trace->frames[entry].module, trace->frames[other_entry].module) == 0;
    return stacks[common_stack(trace, stacks, first, second)].module_entry;
}

struct flow_search {
    uint32_t **targets; // by site: the sites computed from it
    size_t *rise_of;    // by site: its index plus 1, or 0
    size_t *reached_by; // by site: the same, for the last search that got here
};

static void join_downstream(struct grouping *grouping, struct flow_search *search, size_t index) {
    uint32_t *queue = NULL;
    arrput(queue, grouping->rises[index].site);
    size_t next = 0;
    for (int hop = 0; hop < MAX_FLOW_HOPS; hop++) {
        for (size_t end = arrlenu(queue); next < end; next++) {
            uint32_t *targets = search->targets[queue[next]];
            FOR_EACH (target, targets) {
                if (search->reached_by[*target] == index + 1)
                    continue;
                search->reached_by[*target] = index + 1;
                arrput(queue, *target);
                size_t other = search->rise_of[*target];
                if (other-- && are_alike(grouping, index, other) &&
                    keep_time(grouping, index, other))
                    join(grouping, index, other);
            }
        }
    }
    arrfree(queue);
}

static void join_by_flow(struct grouping *grouping) {
    const struct loop *loop = grouping->loop;
    size_t sites = arrlenu(loop->run->sites);
    struct flow_search search = {zeroed_array(sites, sizeof(uint32_t *)),
                                 zeroed_array(sites, sizeof(size_t)),
                                 zeroed_array(sites, sizeof(size_t))};
    for (uint32_t site = 0; site < sites; site++)
        FOR_EACH (input, loop->run->sites[site].inputs)
            arrput(search.targets[*input], site);
    for (size_t i = 0; i < arrlenu(grouping->rises); i++)
        search.rise_of[grouping->rises[i].site] = i + 1;
    for (size_t i = 0; i < arrlenu(grouping->rises); i++)
        join_downstream(grouping, &search, i);
    for (size_t i = 0; i < sites; i++)
        arrfree(search.targets[i]);
    free(search.targets);
    free(search.rise_of);
    free(search.reached_by);
}

struct group *grouping_make(const struct loop *loop, const struct rise *rises) {
    size_t count = arrlenu(rises);
    AUTO_FREE size_t *leaders = zeroed_array(count, sizeof *leaders);
    struct grouping grouping = {loop, rises, leaders};
    for (size_t a = 0; a < count; a++) {
        leaders[a] = a;
        for (size_t b = a - MIN(a, MAX_COMPARED); b < a; b++)
            if (are_alike(&grouping, a, b) && share_a_call(&grouping, a, b))
                join(&grouping, a, b);
    }
    join_by_flow(&grouping);

    struct group *groups = NULL;
    AUTO_FREE size_t *group_of = zeroed_array(count, sizeof *group_of);
    for (size_t i = 0; i < count; i++) {
        size_t leader = leader_of(&grouping, i);
        if (leader == i) {
            group_of[i] = arrlenu(groups);
            arrput(groups,
                   ((struct group){loop, NULL, is_library_state(loop, key_of(&grouping, i))}));
        }
        arrput(groups[group_of[leader]].rises, rises[i]);
    }
    return groups;
}
