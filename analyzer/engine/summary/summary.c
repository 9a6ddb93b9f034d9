#include "analyzer/engine/summary/summary.h"

// Does the same to each array of a summary, but for those of its loops and snapshots.
#define EACH_OUTER_ARRAY(summary, DO) \
    DO((summary)->stacks); \
    DO((summary)->sites); \
    DO((summary)->allocated.levels); \
    DO((summary)->reserved.levels); \
    DO((summary)->outside.levels); \
    DO((summary)->unexplained.levels); \
    DO((summary)->others.levels); \
    DO((summary)->pools); \
    DO((summary)->processes); \
    DO((summary)->large_blocks); \
    DO((summary)->compiles.groups); \
    DO((summary)->compiles.ticks); \
    DO((summary)->autograd_graphs); \
    DO((summary)->history); \
    DO((summary)->progress); \
    DO((summary)->holders); \
    DO((summary)->optimizers); \
    DO((summary)->calls); \
    DO((summary)->have_come); \
    DO((summary)->launches); \
    for (size_t i = 0; i < TRACE_MAX_DEVICES; i++) { \
        DO((summary)->devices[i].use); \
        DO((summary)->bins.memory[i]); \
        DO((summary)->devices[i].highs); \
    } \
    for (size_t i = 0; i < LANE_LIMIT; i++) \
    DO((summary)->bins.lanes[i])

// The arrays inside those.
#define EACH_INNER_ARRAY(summary, DO) \
    FOR_EACH (site, (summary)->sites) { \
        DO(site->held.levels); \
        DO(site->inputs); \
        DO(site->survivors.uses); \
        DO(site->survivors.compiles); \
        DO(site->holders); \
    } \
    FOR_EACH (process, (summary)->processes) \
        DO(process->use); \
    FOR_EACH (group, (summary)->compiles.groups) { \
        DO(group->checkpoints); \
        DO(group->alive.levels); \
    }

struct summary *summary_copy(const struct summary *summary) {
    struct summary *copy = zeroed_array(1, sizeof *copy);
    *copy = *summary;
    EACH_OUTER_ARRAY(copy, UNSHARE);
    EACH_INNER_ARRAY(copy, UNSHARE)
    copy->words = zeroed_array(1, sizeof *copy->words);
    copy->words->trace = summary->trace;
    copy->layers.all = NULL;
    for (ptrdiff_t i = 0; i < hmlen(summary->layers.all); i++)
        hmputs(copy->layers.all, summary->layers.all[i]);
    return copy;
}

static void destroy_snapshots(struct snapshot *snapshots) {
    FOR_EACH (snapshot, snapshots)
        arrfree(snapshot->blocks);
    arrfree(snapshots);
}

void summary_deinit(struct summary *summary) {
    EACH_INNER_ARRAY(summary, arrfree)
    EACH_OUTER_ARRAY(summary, arrfree);
    layers_deinit(&summary->layers);
    if (summary->words)
        code_words_deinit(summary->words);
    free(summary->words);
    for (size_t i = 0; i < MAX_LOOPS; i++)
        arrfree(summary->loops[i].starts);
    for (size_t i = 0; i < TRACE_MAX_DEVICES; i++) {
        destroy_snapshots(summary->devices[i].snapshots);
        destroy_snapshots(summary->devices[i].samples);
    }
}

void summary_destroy(struct summary *summary) {
    if (summary)
        summary_deinit(summary);
    free(summary);
}

const struct snapshot *snapshot_at(const struct summary *summary, uint32_t device, size_t moment) {
    const struct snapshot *taken = summary->devices[device].snapshots;
    return moment < arrlenu(taken) && taken[moment].is_taken ? &taken[moment] : NULL;
}

const char *shown_text(const struct summary *summary, enum job_text kind, uint32_t string,
                       struct texts *texts) {
    const char *text = summary->trace->strings[string];
    return summary->contents.shows_job_data ? text_format(texts, "%s", text)
                                            : without_job_data(summary->words, kind, text, texts);
}

const char *layer_path(const struct summary *summary, const struct layer *layer, bool has_root,
                       struct texts *texts) {
    const char *path = "";
    for (int depth = 0; layer && (has_root || layer->parent) && depth < MAX_LAYER_DEPTH; depth++) {
        path = text_format(texts, "%s%s%s", shown_path(summary, layer->name, texts),
                           *path ? "." : "", path);
        layer = layers_find(&summary->layers, layer->parent);
    }
    return path;
}
