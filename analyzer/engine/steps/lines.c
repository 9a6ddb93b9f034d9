#include "analyzer/engine/steps/lines.h"

#include "analyzer/base/text.h"

// A line that is visited this often is chosen before any that it calls.
#define SURE_VISITS (2 * AMPLE_STEPS)

struct call_node {
    uint32_t stack;
    uint32_t parent;
    uint64_t events; // at this very stack
    uint64_t visits;
    bool is_nested; // its line is one of its callers' too, so coming here is no visit
    bool is_last;   // no line that it calls can be chosen, so those are not followed
    // Its outermost caller that is such a one, or itself; as of this count of loops found.
    uint32_t followed;
    uint32_t followed_as_of;
};

void lines_clear(struct lines *lines, const struct trace *trace) {
    FOR_EACH (node, lines->nodes) {
        struct candidate **arrivals = &lines->arrivals[trace->stacks[node->stack].frame];
        candidate_destroy(*arrivals);
        *arrivals = NULL;
        lines->node_of_stack[node->stack] = 0;
    }
    CLEAR(lines->nodes);
}

void lines_deinit(struct lines *lines, const struct trace *trace) {
    lines_clear(lines, trace);
    arrfree(lines->nodes);
    arrfree(lines->node_of_stack);
    arrfree(lines->arrivals);
}

static void add_node(struct lines *lines, const struct summary *run, uint32_t stack) {
    struct call_node node = {
        .stack = stack,
        .parent = lines->node_of_stack[run->trace->stacks[stack].parent],
        .is_last = innermost_frame(run->trace, stack)->language != LANGUAGE_PYTHON ||
                   run->stacks[stack].optimizer_caller,
    };
    const struct stack *stacks = run->trace->stacks;
    for (uint32_t above = stacks[stack].parent; above; above = stacks[above].parent)
        node.is_nested |= stacks[above].frame == stacks[stack].frame;
    arrput(lines->nodes, node);
    lines->node_of_stack[stack] = (uint32_t)arrlen(lines->nodes) - 1;
}

static uint32_t add_with_callers(struct lines *lines, const struct summary *run, uint32_t stack) {
    EXTEND(lines->node_of_stack, run->trace->stack_count);
    EXTEND(lines->arrivals, run->trace->frame_count);
    EXTEND(lines->nodes, 1);
    uint32_t *missing = NULL;
    for (uint32_t at = stack; at && !lines->node_of_stack[at]; at = run->trace->stacks[at].parent)
        arrput(missing, at);
    while (arrlen(missing))
        add_node(lines, run, arrpop(missing));
    arrfree(missing);
    return lines->node_of_stack[stack];
}

static uint32_t node_at(struct lines *lines, const struct summary *run, uint32_t stack) {
    return (stack < arrlenu(lines->node_of_stack) ? lines->node_of_stack[stack] : 0)
               ?: add_with_callers(lines, run, stack);
}

static uint32_t followed(struct lines *lines, uint32_t index) {
    struct call_node *node = &lines->nodes[index];
    if (node->followed_as_of != lines->loops_found + 1) {
        node->followed_as_of = lines->loops_found + 1;
        node->followed = index;
        for (uint32_t above = node->parent; above; above = lines->nodes[above].parent)
            node->followed = lines->nodes[above].is_last ? above : node->followed;
    }
    return node->followed;
}

static void visit(struct lines *lines, const struct summary *run, struct call_node *node,
                  struct position *now) {
    if (node->is_nested)
        return;
    candidate_add_step(&lines->arrivals[run->trace->stacks[node->stack].frame], now);
    if (++node->visits == SURE_VISITS &&
        (run->stacks[node->stack].module_entry ||
         frame_is_users(innermost_frame(run->trace, node->stack)))) {
        node->is_last = true;
        lines->loops_found++;
    }
}

void lines_add(struct lines *lines, const struct summary *run, uint32_t before, uint32_t stack,
               struct position *now) {
    uint32_t to = node_at(lines, run, stack);
    lines->nodes[to].events++;
    if (before == stack)
        return;
    uint32_t from = followed(lines, node_at(lines, run, before));
    // Up to the caller that both share. A node comes after its parent.
    for (to = followed(lines, to); to != from;) {
        if (to < from) {
            from = lines->nodes[from].parent;
        } else {
            visit(lines, run, &lines->nodes[to], now);
            to = lines->nodes[to].parent;
        }
    }
}

bool lines_add_if_quiet(struct lines *lines, uint32_t before, uint32_t stack) {
    const uint32_t *nodes = lines->node_of_stack;
    if (MAX(before, stack) >= arrlenu(nodes) || !nodes[stack] ||
        (before != stack && followed(lines, nodes[before]) != followed(lines, nodes[stack])))
        return false;
    lines->nodes[nodes[stack]].events++;
    return true;
}

struct subtree {
    uint64_t events;
    uint32_t busiest_child;
};

static struct subtree *weigh(const struct call_node *nodes) {
    struct subtree *trees = zeroed_array(arrlenu(nodes), sizeof *trees);
    for (uint32_t i = (uint32_t)arrlen(nodes); i-- > 1;) {
        struct subtree *parent = &trees[nodes[i].parent];
        trees[i].events += nodes[i].events;
        parent->events += trees[i].events;
        if (!parent->busiest_child || trees[i].events >= trees[parent->busiest_child].events)
            parent->busiest_child = i;
    }
    return trees;
}

// Whether the line calls several models, as a loop over layers does.
static bool calls_several_models(const struct summary *run, uint32_t stack) {
    uint64_t model = 0;
    FOR_EACH (call, run->calls) {
        if (call->key.caller == stack && model && model != call->key.model)
            return true;
        model = call->key.caller == stack ? call->key.model : model;
    }
    return false;
}

static size_t siblings_as_often(const struct lines *lines, const struct call_node *node) {
    size_t count = 0;
    FOR_EACH (other, lines->nodes)
        count += other->parent == node->parent && other->visits == node->visits;
    return count;
}

// One function may hold both the steps and a loop over layers or parameters. Its backward pass
// then marks the steps; or, beside a loop over layers, its next most visited line; or else the
// count on which most of its lines agree.
static const struct call_node *outer_sibling(const struct lines *lines, const struct summary *run,
                                             const struct call_node *node) {
    const struct call_node *best = node;
    bool is_over_layers = calls_several_models(run, node->stack);
    FOR_EACH (other, lines->nodes) {
        const struct call_node *caller = &lines->nodes[other->parent];
        bool is_backward =
            run->stacks[other->stack].in_autograd && !run->stacks[caller->stack].in_autograd;
        const struct call_node *line = other;
        while (is_backward && line->parent && line->parent != node->parent)
            line = &lines->nodes[line->parent];
        if (line->parent != node->parent || line->visits < AMPLE_STEPS ||
            line->visits >= node->visits)
            continue;
        if (is_backward)
            return line;
        if (is_over_layers ? best == node || line->visits > best->visits
                           : siblings_as_often(lines, line) > siblings_as_often(lines, best))
            best = line;
    }
    return best;
}

// Whether each turn of a loop runs code of its own, as when it runs scripts or notebook cells: the
// user's busiest line inside it belongs to one turn, and is itself a loop.
static bool is_sweep(const struct lines *lines, const struct summary *run,
                     const struct subtree *trees, uint32_t index) {
    while (trees[index].busiest_child)
        index = trees[index].busiest_child;
    uint32_t line = lines->node_of_stack[run->stacks[lines->nodes[index].stack].own];
    return lines->nodes[line].visits == 1 && trees[index].events >= AMPLE_STEPS;
}

// Follows the calls in which most events happen, down to the first line that is visited again and
// again. It goes on past a loop of few turns, but then takes no library's line: those loops are
// layers, as the loop of an nn.Sequential always is.
struct candidate *lines_choose(const struct lines *lines, const struct summary *run,
                               bool is_shallow) {
    const struct call_node *nodes = lines->nodes;
    if (!arrlen(nodes))
        return NULL;
    AUTO_FREE struct subtree *trees = weigh(nodes);
    uint32_t chosen = 0;
    for (uint32_t i = trees->busiest_child; i && nodes[chosen].visits < AMPLE_STEPS;
         i = trees[i].busiest_child) {
        const struct frame *frame = innermost_frame(run->trace, nodes[i].stack);
        const struct stack_info *info = &run->stacks[nodes[i].stack];
        if (frame->language != LANGUAGE_PYTHON || (info->module_entry && (chosen || is_shallow)) ||
            info->optimizer_caller || info->in_loading || info->in_loader ||
            ends_with(frame->file, "torch/nn/modules/container.py"))
            break;
        if (nodes[i].visits >= MAX(LEAST_STEPS, 2 * nodes[chosen].visits) &&
            (!chosen || frame_is_users(frame)))
            chosen = i;
    }
    if (!chosen || (nodes[chosen].visits < AMPLE_STEPS && is_sweep(lines, run, trees, chosen)))
        return NULL;
    uint32_t stack = outer_sibling(lines, run, &nodes[chosen])->stack;
    return lines->arrivals[run->trace->stacks[stack].frame];
}
