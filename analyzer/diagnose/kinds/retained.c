// Blocks from a site outlive their step, and their number or their size keeps rising.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/evidence/kernel_evidence.h"
#include "analyzer/diagnose/kinds/diagnoses.h"

enum pattern {
    PATTERN_GRAPH, // several tensors of one computation, as autograd saves them
    PATTERN_TENSORS,
    PATTERN_SWELLING, // a few blocks, replaced by ever larger ones
    PATTERN_ARRAYS,   // in another framework's pool
    PATTERN_PINNED,
    PATTERN_BLOCKS
};

static const struct {
    const char *summary;
    const char *fix;
} WORDS[] = {
    [PATTERN_GRAPH] = {"Tensors from every past step are still alive",
                       "several tensors of one computation stay together, as they do when a kept "
                       "value carries its autograd graph. Find the sum, list or meter that takes a "
                       "value computed from these lines, and detach it first: "
                       "meter.update(value.item()), or value.detach().cpu()"},
    [PATTERN_TENSORS] =
        {"Tensors from past steps are still alive",
         "something keeps this line's result, or a value whose autograd graph saved "
         "it. Keep value.item() or value.detach().cpu() in its place, or bound the "
         "list or dict that holds it"},
    [PATTERN_SWELLING] = {"A buffer is replaced by a larger one again and again",
                          "cap its length, or keep what it gathers on the host"},
    [PATTERN_ARRAYS] = {"Arrays from past steps are still alive",
                        "something keeps this line's result. Keep a copy on the host in its place, "
                        "or bound the list or dict that holds it"},
    [PATTERN_PINNED] =
        {"Pinned host memory from past steps is still held",
         "something keeps this line's result, or it asks for ever larger sizes. Keep an ordinary "
         "copy in its place, and reuse one pinned buffer for the transfers"},
    [PATTERN_BLOCKS] = {"Blocks are allocated again and again, and never freed",
                        "free each block when it is done with, or allocate it once before the loop "
                        "and reuse it"},
};

static enum pattern pattern_of(const struct group *group) {
    const struct site *site = rising_site(group->loop, group->rises);
    if (is_pinned(site->key.origin))
        return PATTERN_PINNED;
    bool all_swell = true;
    FOR_EACH (rise, group->rises)
        all_swell &= rise_swells(rise);
    if (all_swell)
        return PATTERN_SWELLING;
    if (site->key.origin == ORIGIN_OTHER_POOL &&
        group->loop->run->stacks[site->key.shown_stack].has_python)
        return PATTERN_ARRAYS;
    bool is_tensor = site->key.origin == ORIGIN_POOL ||
                     (site->key.origin == ORIGIN_STREAM_ORDERED &&
                      group->loop->run->stacks[site->key.shown_stack].has_python);
    if (!is_tensor)
        return PATTERN_BLOCKS;
    return arrlen(group->rises) > 1 ? PATTERN_GRAPH : PATTERN_TENSORS;
}

static const char *describe(const struct group *group, const struct finding *finding,
                            uint64_t blocks, struct texts *texts) {
    const char *text = rate_text(finding->rate, texts);
    if (finding->since_step > 1)
        text = text_format(texts, "%s since about step %s", text,
                           as_count((uint64_t)finding->since_step).text);
    struct trend_point cleanup = group->rises->trend.cleanup;
    if (cleanup.amount && loop_has_steps(group->loop))
        text = text_format(texts, "%s, but for one clean-up of %s at about step %s", text,
                           as_bytes((double)cleanup.amount).text,
                           as_count(loop_step_at(group->loop, cleanup.tick)).text);
    if (!blocks)
        return text_format(texts, "%s, released only after the loop", text);
    return text_format(texts, "%s; %s block%s alive at the end", text, as_count(blocks).text,
                       plural(blocks));
}

static const char *trainers_fix(const struct summary *run, uint32_t stack) {
    const struct stack_info *info = &run->stacks[stack];
    if (!info->in_evaluation || !ends_with(innermost_frame(run->trace, info->library_line)->file,
                                           "transformers/trainer_pt_utils.py"))
        return NULL;
    return "set eval_accumulation_steps=1: without it, Trainer gathers the logits of the whole "
           "evaluation on the card. With preprocess_logits_for_metrics it keeps only what the "
           "metric needs";
}

// Several steps can share one block, which is then lost as the next is made.
static bool are_old_blocks_in_use(const struct evidence *evidence, const struct group *group) {
    const struct site *site = rising_site(group->loop, group->rises);
    const struct snapshot *end = snapshot_at(evidence->run, site->key.device, MOMENT_END);
    const struct block *before = NULL;
    int64_t lead = 0;
    FOR_EACH (block, end ? end->blocks : NULL) {
        if (block->site != group->rises->site)
            continue;
        if (before)
            lead += before->last_use_tick > block->born_tick ? 1 : -1;
        before = block;
    }
    return lead >= 0;
}

void diagnose_retained(const struct evidence *evidence, struct findings *found) {
    FOR_EACH (group, evidence->growth.groups) {
        if (group->is_library_state)
            continue;
        struct finding finding = growth_finding(group, 1, found->texts);
        uint64_t blocks = 0;
        FOR_EACH (rise, group->rises)
            blocks += rise->last.count;
        enum pattern pattern = pattern_of(group);
        finding.summary = WORDS[pattern].summary;
        finding.fix = WORDS[pattern].fix;
        finding.evidence = describe(group, &finding, blocks, found->texts);
        if (pattern != PATTERN_PINNED && kernel_evidence_add(group, &finding, found->texts) &&
            pattern != PATTERN_SWELLING && are_old_blocks_in_use(evidence, group))
            finding.fix =
                "old blocks are still being read, so this is a cache or a history with no "
                "limit. Give it one, or keep it on the host";
        holder_evidence_add(evidence->run, group, &finding, found->texts);
        finding.fix = trainers_fix(evidence->run, finding.shares->stack) ?: finding.fix;
        arrput(found->all, finding);
    }
}
