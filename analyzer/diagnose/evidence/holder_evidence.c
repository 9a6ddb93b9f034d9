#include "analyzer/diagnose/evidence/holder_evidence.h"

#include "analyzer/base/containers.h"

// The paths that are named must hold this share of what was alive at the scan, and each of them a
// part.
#define LEAST_FOUND_SHARE 0.5
#define LEAST_PATH_SHARE 0.1
// Any variable of a loop holds the last step's blocks. A leak's holder has more: this many of its
// rises, or half of a buffer that swells.
#define LEAST_RISES_HELD 1.5
// A graph has a node or more for every few tensors that it saves.
#define MOST_BLOCKS_PER_NODE 4
#define FAR_MORE 3

#define GRAPH_WORDS " → autograd graph"

static int most_first(const void *left, const void *right) {
    const struct holder *a = left;
    const struct holder *b = right;
    return ORDER(b->most.bytes, a->most.bytes) ?: ORDER(a->key.path, b->key.path);
}

static void add_holdings(struct holder **totals, const struct site *site) {
    FOR_EACH (holder, site->holders) {
        struct holding *total = &ROW_OF(*totals, holder->key)->most;
        total->bytes += holder->most.bytes;
        total->blocks += holder->most.blocks;
        total->old_bytes += holder->most.old_bytes;
        total->seen_bytes += holder->most.seen_bytes;
        total->scan = MAX(total->scan, holder->most.scan);
        total->tick = MAX(total->tick, holder->most.tick);
    }
}

// An stb_ds array, largest first.
static struct holder *find_candidates(const struct summary *run, const struct group *group) {
    struct holder *totals = NULL;
    FOR_EACH (rise, group->rises)
        add_holdings(&totals, &run->sites[rise->site]);
    struct holder *candidates = NULL;
    // A step's own variables hold much, but nothing old.
    uint64_t most_old = 0;
    for (ptrdiff_t i = 0; i < hmlen(totals); i++)
        most_old = MAX(most_old, totals[i].most.old_bytes);
    for (ptrdiff_t i = 0; i < hmlen(totals); i++)
        if (totals[i].most.old_bytes || 4 * most_old < totals[i].most.bytes)
            arrput(candidates, totals[i]);
    hmfree(totals);
    SORT(candidates, most_first);
    return candidates;
}

// What a function held may have no variable by the exit, so one comes first if it held enough.
static const struct holder *choose(const struct holder *candidates, double sought) {
    FOR_EACH (each, candidates) {
        double bytes = 0;
        FOR_EACH (other, candidates)
            if (other->most.scan == each->most.scan &&
                !(other->key.hold & (HOLD_GARBAGE | HOLD_NATIVE)) &&
                (double)other->most.bytes >= LEAST_PATH_SHARE * sought)
                bytes += (double)other->most.bytes;
        if (!(each->key.hold & (HOLD_GARBAGE | HOLD_NATIVE)) && bytes >= LEAST_FOUND_SHARE * sought)
            return each;
        if ((double)each->most.bytes < LEAST_PATH_SHARE * sought)
            break;
    }
    return candidates;
}

struct held_by holder_in_words(const struct summary *run, struct holder_key key, const char *ending,
                               struct texts *texts) {
    struct held_by held = {.path = shown_path(run, key.path, texts),
                           .scope = text_format(texts, "%s", run->trace->strings[key.scope]),
                           .bytes = UNKNOWN,
                           .blocks = UNKNOWN,
                           .step = UNKNOWN};
    held.text = text_format(texts, "%s%s%s%s", held.path, ending,
                            !*held.scope                        ? ""
                            : *ending || strstr(held.path, "→") ? ", from "
                                                                : " in ",
                            held.scope);
    return held;
}

static const char *fix_for(const struct held_by *held, uint32_t hold, bool is_model,
                           bool is_from_backward, const char *otherwise, struct texts *texts) {
    const char *graph = strstr(held->path, GRAPH_WORDS);
    if (hold & HOLD_GRADIENT_GRAPH && is_from_backward)
        return "backward(create_graph=True) gives .grad a graph that leads back to its own tensor, "
               "and nothing frees that cycle. Use torch.autograd.grad(..., create_graph=True) in "
               "its place, or set .grad to None after each use";
    if (hold & HOLD_GRADIENT_GRAPH)
        return "the value that is put in .grad has an autograd graph that leads back to its own "
               "tensor, and nothing frees that cycle. Detach that value, or set .grad to None "
               "after each use";
    if (hold & HOLD_GARBAGE)
        return "these objects refer to each other, so only Python's collector frees them, and it "
               "does not know how large they are. Break the cycle, or call gc.collect() each step";
    if (hold & HOLD_TRACEBACK)
        return "a stored exception keeps every variable of the frames that it passed. Keep "
               "str(error) in its place, or clear error.__traceback__";
    if (hold & HOLD_CACHE)
        return "the cache keeps every argument and result. Give it a maxsize, and do not pass it "
               "tensors, or objects that hold them";
    if (hold & HOLD_HOOK)
        return "a hook stays until it is removed, and so does all that it refers to. Register it "
               "once, or call remove() on its handle; and detach what it keeps";
    if (is_model)
        return text_format(texts,
                           "%.*s keeps whole models, or their optimizers. Move each to the host or "
                           "save it, and let it go before the next is made",
                           (int)variable_size(held->path), held->path);
    if (graph)
        return text_format(texts,
                           "%.*s carries the autograd graph of every value that went into it. "
                           "Detach each first: value.item(), or value.detach()",
                           (int)(graph - held->path), held->path);
    return otherwise
               ?: text_format(texts,
                              "%s keeps them. Store value.item() or value.detach().cpu() there, or "
                              "give it a limit",
                              held->path);
}

// NULL for PyTorch's tensors on a device.
static const char *fix_for_arrays(const struct summary *run, const struct site *site,
                                  const char *path, struct texts *texts) {
    if (is_pinned(site->key.origin))
        return text_format(texts,
                           "%s keeps pinned memory, which cannot be swapped out. Store "
                           "value.clone() there, which is not pinned, or give it a limit",
                           path);
    const char *value = framework_of(framework_of_site(run, site))->kept_value;
    return value ? text_format(texts, "%s keeps them. Store %s there, or give it a limit", path,
                               value)
                 : NULL;
}

// Where saved tensors could not be read: a graph that has grown as the blocks have, and far
// beyond any other.
static const struct autograd_graph *grown_graph(const struct summary *run, uint64_t blocks) {
    const struct autograd_graph *largest = NULL;
    uint64_t next_most = 0;
    for (ptrdiff_t i = 0; i < arrlen(run->autograd_graphs); i++) {
        const struct autograd_graph *graph = &run->autograd_graphs[i];
        if (graph->most_nodes < FAR_MORE * graph->first_nodes)
            continue;
        next_most = MAX(next_most, largest ? MIN(largest->most_nodes, graph->most_nodes) : 0);
        largest = !largest || graph->most_nodes > largest->most_nodes ? graph : largest;
    }
    return largest && largest->most_nodes >= FAR_MORE * next_most &&
                   largest->most_nodes * MOST_BLOCKS_PER_NODE >= blocks
               ? largest
               : NULL;
}

// Of the latest scan that saw one.
static const struct holder *largest_in_container(const struct summary *run,
                                                 const struct holder *candidates) {
    const struct holder *largest = NULL;
    FOR_EACH (each, candidates)
        if (container_size(run->trace->strings[each->key.path]) &&
            (!largest || each->most.scan > largest->most.scan))
            largest = each;
    return largest;
}

// A model's weights have a path each, and only the container is common to them. Returns its bytes.
static double name_container(const struct summary *run, const struct holder *candidates,
                             const struct holder *first, struct finding *finding,
                             struct texts *texts) {
    struct held_by held = holder_in_words(run, first->key, "", texts);
    int size = (int)container_size(held.path);
    held.bytes = held.blocks = 0;
    FOR_EACH (each, candidates) {
        if (size && each->most.scan == first->most.scan &&
            strncmp(shown_path(run, each->key.path, texts), held.path, (size_t)size) == 0) {
            held.bytes += (int64_t)each->most.bytes;
            held.blocks += (int64_t)each->most.blocks;
        }
    }
    held.step = known_step_at(run, first->most.tick);
    held.path = text_format(texts, "%.*s", size, held.path);
    held.text = text_format(texts, "%s%s%s", held.path, *held.scope ? " in " : "", held.scope);
    arrfree(finding->holders);
    arrput(finding->holders, held);
    return (double)held.bytes;
}

void holder_evidence_note_partial_scan(const struct summary *run, struct report *report) {
    bool lacks_holder = false;
    FOR_EACH (finding, report->findings)
        lacks_holder |= !finding->holders && (strcmp(finding->kind, "retained") == 0 ||
                                              strcmp(finding->kind, "unused") == 0);
    if (lacks_holder && run->has_partial_scan && trace_run_value(run->trace, RUN_HOLDERS))
        arrput(report->notices,
               "The job has more Python objects than can be searched in one short pause, so the "
               "variable that holds this memory may have been missed. Record it with less data "
               "loaded.");
}

void holder_evidence_add(const struct summary *run, const struct group *group,
                         struct finding *finding, struct texts *texts) {
    double sought = 0;
    double least = 0;
    uint64_t blocks = 0;
    bool all_swell = true;
    bool is_model = false;
    bool is_from_backward = false;
    FOR_EACH (rise, group->rises) {
        bool swells = rise_swells(rise);
        uint64_t count = rise->last.count;
        sought += (double)run->sites[rise->site].most_at_scan;
        least += (double)rise->amount *
                 (swells ? 0.5 : LEAST_RISES_HELD / (double)MAX(count, rise->trend.rises));
        blocks += count;
        all_swell &= swells;
        const struct stack_info *info = &run->stacks[run->sites[rise->site].key.stack];
        is_from_backward |= run->stacks[run->sites[rise->site].key.shown_stack].in_autograd;
        is_model |= info->in_loading || info->in_optimizer;
    }
    struct holder *candidates = find_candidates(run, group);
    const struct holder *first = choose(candidates, sought);
    double found = 0;
    FOR_EACH (each, candidates) {
        if ((double)each->most.bytes < LEAST_PATH_SHARE * sought)
            break;
        if (each->most.scan != first->most.scan)
            continue;
        bool is_saved = ends_with(run->trace->strings[each->key.path], GRAPH_WORDS);
        uint64_t count = each->most.blocks;
        struct held_by held =
            holder_in_words(run, each->key,
                            is_saved ? text_format(texts, " → %s saved tensor%s",
                                                   as_count(count).text, plural(count))
                                     : "",
                            texts);
        held.bytes = (int64_t)each->most.bytes;
        held.blocks = (int64_t)count;
        held.step = known_step_at(run, each->most.tick);
        arrput(finding->holders, held);
        found += (double)held.bytes;
    }
    const struct holder *in_container =
        found < LEAST_FOUND_SHARE * sought ? largest_in_container(run, candidates) : NULL;
    if (in_container)
        found = name_container(run, candidates, first = in_container, finding, texts);
    struct holding most = first ? first->most : (struct holding){0};
    uint32_t hold = first ? first->key.hold : 0;
    arrfree(candidates);
    if (found < LEAST_FOUND_SHARE * sought || found < least) {
        arrfree(finding->holders);
        const struct autograd_graph *graph = grown_graph(run, blocks);
        if (!graph || sought < least)
            return;
        hold = graph->key.hold;
        arrput(finding->holders,
               holder_in_words(run, graph->key,
                               text_format(texts, " of %s nodes", as_count(graph->most_nodes).text),
                               texts));
    }
    finding->fix = fix_for(finding->holders, hold, is_model, is_from_backward,
                           all_swell ? finding->fix
                                     : fix_for_arrays(run, rising_site(group->loop, group->rises),
                                                      finding->holders->path, texts),
                           texts);
    if (most.seen_bytes && most.seen_bytes * FAR_MORE < most.bytes &&
        finding->holders->blocks != UNKNOWN) {
        finding->evidence = text_format(
            texts, "%s. Each is a view of %s that keeps its whole base of %s", finding->evidence,
            as_bytes((double)most.seen_bytes / (double)most.blocks).text,
            as_bytes((double)most.bytes / (double)most.blocks).text);
        finding->fix = text_format(
            texts, "store a copy of each slice in %s, with .clone(), so that its base can be freed",
            finding->holders->path);
    }
}
