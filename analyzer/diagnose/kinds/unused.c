// Large blocks are kept, once, long after their last use.
#include "analyzer/predict/need/unused.h"

#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// Of what is alive; unless letting go of less would have saved the job.
#define LEAST_SHARE 0.1

struct idle_memory {
    uint64_t bytes;
    uint32_t holder;         // of most of it, or 0
    struct held_by *holders; // an stb_ds array
    const struct block *largest;
    bool is_reloading;
    struct contribution *parts; // an stb_ds array
};

static const char *path_of(const struct summary *run, uint32_t holder) {
    return holder ? run->trace->strings[run->holders[holder - 1].path] : "";
}

static struct idle_memory find_idle(const struct evidence *evidence, struct texts *texts) {
    const struct step_model *model = &evidence->model;
    const struct summary *run = evidence->run;
    struct idle_memory idle = {0};
    struct use_horizon horizon = use_horizon_of(model);
    idle.is_reloading = horizon.reloading;
    struct variable {
        uint32_t holder;
        uint64_t bytes;
        uint64_t blocks;
    } *variables = NULL;
    for (const struct block *block = model->blocks;
         block && block < model->blocks + model->recorded; block++) {
        if (!is_unused(&horizon, block) || evidence->growth_by_site[block->site])
            continue;
        idle.bytes += block->bytes;
        idle.largest = !idle.largest || block->bytes > idle.largest->bytes ? block : idle.largest;
        arrput(idle.parts, ((struct contribution){
                               &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
        ptrdiff_t at = 0;
        while (at < arrlen(variables) &&
               !is_same_variable(path_of(run, variables[at].holder), path_of(run, block->holder)))
            at++;
        if (at == arrlen(variables))
            arrput(variables, (struct variable){.holder = block->holder});
        variables[at].bytes += block->bytes;
        variables[at].blocks++;
    }
    FOR_EACH (variable, variables) {
        if (!variable->holder || (double)variable->bytes < LEAST_SHARE * (double)idle.bytes)
            continue;
        struct held_by held = holder_in_words(run, run->holders[variable->holder - 1], "", texts);
        held.bytes = (int64_t)variable->bytes;
        held.blocks = (int64_t)variable->blocks;
        bool is_first = !idle.holders || held.bytes > idle.holders->bytes;
        idle.holder = is_first ? variable->holder : idle.holder;
        ptrdiff_t at = is_first ? 0 : arrlen(idle.holders);
        arrins(idle.holders, at, held);
    }
    arrfree(variables);
    return idle;
}

static const char *fix_for(const struct summary *run, const struct idle_memory *idle,
                           struct texts *texts) {
    const struct stack_info *info = &run->stacks[run->sites[idle->largest->site].key.stack];
    const struct holder_key *key = idle->holder ? &run->holders[idle->holder - 1] : NULL;
    const char *path = shown_path(run, key ? key->path : 0, texts);
    const char *name = key && !(key->hold & (HOLD_GARBAGE | HOLD_NATIVE))
                           ? text_format(texts, "%.*s", (int)variable_size(path), path)
                           : NULL;
    if (key && key->hold & HOLD_GARBAGE)
        return "call gc.collect() once it is done with: its objects refer to each other, so only "
               "Python's collector frees them";
    if (key && key->hold & HOLD_CACHE)
        return text_format(
            texts, "call %s.cache_clear() once it is done with: the cache keeps every result",
            name ?: "the function");
    if (key && key->hold & HOLD_TRACEBACK)
        return "leave the except block before trying again, and keep no exception: its traceback "
               "holds every variable of the frames that it passed";
    if (info->in_loader && !is_weight(idle->largest))
        return text_format(
            texts,
            "load it on the host, with map_location=\"cpu\", or delete %s once it has been read",
            name ?: "it");
    if (idle->is_reloading)
        return text_format(texts,
                           "let go of the earlier model before the next is loaded, with its "
                           "optimizer and scheduler, or move it to the host%s%s",
                           name ? ": it is reached through " : "", name ?: "");
    if (is_weight(idle->largest))
        return text_format(texts,
                           "keep %s on the host while it is not running, with .to(\"cpu\"), or "
                           "delete it once it is done with",
                           name ?: "that model");
    if (idle->largest->role == ROLE_ACTIVATION)
        return text_format(
            texts,
            "delete %s at the end of each step: it stays until the next step's has been made",
            name ?: "the result");
    return text_format(texts, "let go of it once it is done with, or move it to the host%s%s",
                       name ? ": it is reached through " : "", name ?: "");
}

static const char *since_when(const struct step_model *model, const struct block *block,
                              struct texts *texts) {
    int64_t step = known_step_at(model->run, last_touch(block) / TICK_SCALE);
    if (use_horizon_of(model).reloading)
        return "the next model began to load";
    if (block->role == ROLE_ACTIVATION)
        return "the step before";
    if (step > 1)
        return text_format(texts, "step %s", as_count((uint64_t)step).text);
    return is_weight(block) ? "before the model that is running began" : "the job's setting up";
}

void diagnose_unused(const struct evidence *evidence, struct findings *found) {
    const struct report *facts = evidence->facts;
    const struct step_model *model = &evidence->model;
    struct replay replay = evidence->replays[REPLAY_WITHOUT_UNUSED];
    // Without a graph, what it keeps would not be there.
    if (!replay.peak_allocated || evidence->pass.has_unused_graph)
        return;
    struct idle_memory idle = find_idle(evidence, found->texts);
    struct finding finding = steady_finding(model->device, (double)idle.bytes);
    double alive = (double)(facts->has_oom ? facts->oom.allocated : facts->need.peak_allocated);
    bool is_large = (double)idle.bytes >= LEAST_SHARE * alive;
    bool is_needed = facts->has_oom || !facts->need.fits;
    finding.standing = is_needed ? STANDING_ALWAYS : STANDING_WARNING;
    const struct need *need = &facts->need;
    int64_t lacking = facts->has_oom ? (int64_t)facts->oom.requested - MAX(facts->oom.free, 0)
                                     : need->least - need->overhead - need->room;
    finding.would_have_fitted =
        replay.fits && (is_large || (is_needed && evidence->pass.has_come_before &&
                                     (int64_t)idle.bytes >= lacking));
    if (idle.largest && (finding.would_have_fitted || is_large)) {
        struct texts *texts = found->texts;
        finding.summary = "Large blocks are kept long after their last use";
        finding.shares = shares_of(evidence->run, idle.parts, true, texts);
        while (arrlen(finding.shares) > 1 && arrlast(finding.shares).bytes < finding.bytes / 100)
            (void)arrpop(finding.shares);
        finding.evidence = text_format(
            texts,
            "%s block%s, %.0f%% of what was alive at the %s, seen in no kernel or copy since %s",
            as_count(arrlenu(idle.parts)).text, plural(arrlenu(idle.parts)),
            100 * (double)idle.bytes / alive, evidence->facts->has_oom ? "failure" : "peak",
            since_when(model, idle.largest, texts));
        finding.fix = fix_for(evidence->run, &idle, texts);
        finding.confidence = idle.holder ? "high" : "medium";
        finding.holders = idle.holders;
        arrput(found->all, finding);
    } else {
        arrfree(idle.holders);
    }
    arrfree(idle.parts);
}
