// Nothing leaks, but one step needs too much.
#include "analyzer/diagnose/advice/changes.h"
#include "analyzer/diagnose/advice/targets.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// If this share of it is older than a history of so few steps, it may have leaked before then.
#define OLDER_SHARE 0.25
#define FEW_STEPS 6
#define LEAK_OR_STEP "The job needs more than it can have, through a leak or one large step"

#define TEXT(...) text_format(texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

// By line, with the request if there is one.
static struct finding live_at(const struct summary *run, const struct snapshot *snapshot,
                              uint32_t device, struct texts *texts) {
    const struct failure *failure = &run->failures.last;
    struct site asker = {.key = {.stack = failure->stack, .shown_stack = failure->stack}};
    struct finding finding = steady_finding(device, 0);
    struct contribution *parts = NULL;
    if (run->failures.is_pending)
        arrput(parts, ((struct contribution){
                          &asker, (int64_t)MIN(failure->bytes, INT64_MAX / 2), {NAN, NAN}}));
    FOR_EACH (block, snapshot->blocks)
        if (is_allocated(block))
            arrput(parts, ((struct contribution){
                              &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    FOR_EACH (part, parts)
        finding.bytes += part->bytes;
    finding.shares = shares_of(run, parts, false, texts);
    arrfree(parts);
    return finding;
}

static void put_first(const struct summary *run, uint32_t stack, struct finding *finding,
                      struct texts *texts) {
    struct share first = share_at(run, stack, texts);
    for (ptrdiff_t i = 0; i < arrlen(finding->shares); i++) {
        if (is_same_place(finding->shares[i].place, first.place)) {
            first = finding->shares[i];
            arrdel(finding->shares, i);
            break;
        }
    }
    arrins(finding->shares, 0, first);
}

static void name_open_graph(const struct summary *run, struct open_graph graph,
                            struct finding *finding, struct texts *texts) {
    if (graph.holder) {
        struct held_by held = holder_in_words(run, run->holders[graph.holder - 1], "", texts);
        held.bytes = (int64_t)graph.bytes;
        arrput(finding->holders, held);
    }
    finding->summary = "One step calls the model again and again before its backward pass, and "
                       "the graph does not fit";
    finding->evidence =
        TEXT("%s. %s", finding->evidence,
             graph.has_trained ? "Earlier steps made fewer or smaller calls, and their "
                                 "backward passes freed the graph"
                               : "The job has an optimizer, but no backward pass has run");
    finding->confidence = graph.has_trained ? "high" : "medium";
    finding->fix = TEXT(
        "if the calls' losses are added up, call backward() on each as it comes. If each call "
        "feeds the next, use fewer in a step, or wrap each in torch.utils.checkpoint.checkpoint%s",
        graph.has_trained ? "" : ". If they are not for training, make them under torch.no_grad()");
}

// With the variables that keep an earlier pass's graph, and any weights that it has saved.
static void name_unused_graph(const struct evidence *evidence, struct finding *finding,
                              struct texts *texts) {
    const struct summary *run = evidence->run;
    const struct live_tensors *live = &evidence->live;
    AUTO_FREE int64_t *bytes = zeroed_array(arrlenu(run->holders) + 1, sizeof *bytes);
    FOR_EACH (block, live->blocks)
        if (block->made_tick < live->snapshot->pass_tick && block->holder &&
            run->holders[block->holder - 1].hold & HOLD_GRAPH)
            bytes[block->holder - 1] += (int64_t)block->bytes;
    int64_t earlier = 0;
    FOR_EACH (key, run->holders) {
        struct held_by held = holder_in_words(run, *key, "", texts);
        earlier += held.bytes = bytes[key - run->holders];
        ptrdiff_t at =
            finding->holders && finding->holders->bytes < held.bytes ? 0 : arrlen(finding->holders);
        if (held.bytes)
            arrins(finding->holders, at, held);
    }
    finding->summary =
        "The model is called with autograd on, and builds a graph that no backward pass uses";
    if (earlier)
        finding->evidence = TEXT("%s. The last pass's graph is still alive, with %s that it saved",
                                 finding->evidence, BYTES(earlier));
    finding->where.phase = run->has_optimizer ? "evaluation" : finding->where.phase;
    put_first(run, live->call->key.caller, finding, texts);
}

static void name_outlier(const struct evidence *evidence, struct finding *finding,
                         struct texts *texts) {
    const struct summary *run = evidence->run;
    const struct model_calls *before = evidence->pass.largest_before;
    int64_t step = known_step_at(run, evidence->live.snapshot->tick);
    bool is_step = step > 0 && (!before || before->key.caller == evidence->live.call->key.caller);
    finding->summary =
        is_step ? TEXT("Step %s is far larger than every step before it",
                       as_count((uint64_t)step + (run->loops->source == STEPS_OPTIMIZER)).text)
                : "This call's input is far larger than every one before it";
    if (before) {
        struct shape shape = shape_in(run->trace->strings[before->key.inputs]);
        finding->evidence =
            TEXT("%s. The model is called on %s, and before this on at most %s", finding->evidence,
                 shape_text(evidence->facts->job.inputs, texts) ?: "more",
                 shape_text(&shape, texts) ?: "less");
    } else {
        finding->evidence = TEXT("%s. The request is %.1f times the largest that its line had made",
                                 finding->evidence, evidence->pass.outsize);
    }
    put_first(run, before ? evidence->live.call->key.caller : run->failures.last.stack, finding,
              texts);
}

// By where the memory is, if most of it is in one place; or NULL.
static const char *summary_by_tensors(const struct evidence *evidence, struct texts *texts) {
    const struct live_tensors *live = &evidence->live;
    struct targets targets = targets_of(evidence);
    const uint64_t *of = targets.bytes;
    uint64_t half = live->bytes / 2;
    if (live->request.phase == PHASE_OPTIMIZER && evidence->model.is_first_update)
        return "The optimizer's first update makes its state and temporaries, which do not fit";
    if (live->request.phase == PHASE_LOADING)
        return "The model does not fit as it is being loaded";
    if (of[TARGET_AFTER_GATHER] > half)
        return TEXT("DataParallel gathers every card's output on GPU %u, and the loss is computed "
                    "there alone",
                    live->device);
    if (of[TARGET_CONVERTED_WEIGHTS] > half)
        return "Most of the memory is copies of weights in another type, one for each call of "
               "their layers";
    if (of[TARGET_LOGITS] > half)
        return "The logits, and their copies in the loss, take most of the memory";
    if (of[TARGET_WEIGHTS] > half)
        return "The weights take most of the memory";
    if (of[TARGET_WEIGHTS] + of[TARGET_GRADIENTS] + of[TARGET_STATE] + of[TARGET_UPDATE] > half)
        return "The weights, their gradients and the optimizer take most of the memory, whatever "
               "the batch";
    if (live->request.bytes > half && *evidence->facts->oom.shape.dtype)
        return TEXT("The request, for %s, is larger than all that is alive",
                    shape_text(&evidence->facts->oom.shape, texts));
    if (evidence->pass.is_training && evidence->pass.forward_bytes > half)
        return "The activations that the forward pass saves take most of the memory";
    return NULL;
}

// Where no rule applies, the finding is the largest group of tensors.
static void name_cause(const struct evidence *evidence, struct finding *finding,
                       struct texts *texts) {
    const struct report *facts = evidence->facts;
    struct change_advice *changes = changes_that_apply(evidence, texts);
    bool is_promising = changes && change_is_promising(evidence, changes);
    bool has_own_cause = is_promising && strcmp(changes->change, "cast-cache") == 0;
    finding->fix = is_promising ? changes->text : finding->fix;
    arrfree(changes);
    const char *summary = facts->job.conflict ?: summary_by_tensors(evidence, texts);
    if (evidence->open_graph.bytes && !has_own_cause) {
        name_open_graph(evidence->run, evidence->open_graph, finding, texts);
    } else if (evidence->pass.has_unused_graph) {
        name_unused_graph(evidence, finding, texts);
    } else if (evidence->pass.outsize) {
        name_outlier(evidence, finding, texts);
    } else if (summary) {
        finding->summary = summary;
    } else if (facts->tensors && *facts->tensors->shape.dtype) {
        finding->summary = TEXT("%s, and its largest group of tensors is %s", finding->summary,
                                tensor_group_text(facts->tensors, texts));
        finding->confidence = "medium";
    }
}

// A leak and a large step end in the same message; so do compiles, which then get the blame.
static void explain_message(const struct evidence *evidence, struct finding *finding) {
    finding->summary = LEAK_OR_STEP;
    finding->confidence = "medium";
    finding->fix = "if it failed in its first steps, use a smaller batch or model. If it ran for a "
                   "while first, something grows: record it to see what";
    FOR_EACH (recompilation, evidence->growth.recompilations)
        finding->standing = recompilation->is_coming ? STANDING_ALWAYS : finding->standing;
    finding->bytes =
        finding->standing == STANDING_ALWAYS || !finding->bytes ? UNKNOWN : finding->bytes;
}

static struct finding failure_finding(const struct evidence *evidence, struct texts *texts) {
    const struct summary *run = evidence->run;
    const struct report *facts = evidence->facts;
    const struct oom *oom = &facts->oom;
    struct finding finding =
        live_at(run, snapshot_at(run, oom->device, MOMENT_FAILURE), oom->device, texts);
    finding.standing = STANDING_LAST_RESORT;
    finding.summary = "One step needs more memory than the job can have";
    finding.evidence =
        TEXT("%s alive, and %s more asked for", BYTES(oom->allocated), BYTES(oom->requested));
    bool is_outsize = oom->requested > (uint64_t)oom->allocated;
    if (trace_lacks(run->trace, LACK_ALLOCATED) || !oom->requested) {
        finding.evidence =
            oom->call ? TEXT("%s alive", BYTES(oom->allocated)) : oom_text(oom, texts);
        is_outsize = oom->capacity != UNKNOWN && oom->requested > (uint64_t)oom->capacity;
    }
    if (trace_is_from(run->trace, SOURCE_MESSAGE)) {
        arrfree(finding.shares);
        arrput(finding.shares, share_at(run, run->failures.last.stack, texts));
        finding.site_label = "asked at";
        if (!is_outsize) {
            explain_message(evidence, &finding);
            return finding;
        }
    }
    finding.where = oom->where;
    finding.bytes = MAX(finding.bytes, facts->need.peak_allocated);
    if (is_outsize)
        finding.fix = "the request is larger than all that was alive. Check its shape, or work "
                      "through the data in pieces";
    if (evidence->live.snapshot)
        name_cause(evidence, &finding, texts);
    // With few steps before the failure, a fast leak looks the same.
    if (facts->steps == UNKNOWN && !is_outsize && !evidence->live.call)
        finding.confidence = "medium";
    if (!is_outsize && facts->steps < FEW_STEPS &&
        (double)run->older_bytes > OLDER_SHARE * (double)oom->allocated) {
        finding.summary = LEAK_OR_STEP;
        finding.confidence = "medium";
        finding.fix =
            "much of this is older than the recording. If those lines do not make weights "
            "or optimizer state, they leak. Record the job from its start to tell";
    }
    return finding;
}

// A job may fill the card on purpose, with blocks that it makes once and goes on using.
static bool is_filled_on_purpose(const struct evidence *evidence) {
    const struct summary *run = evidence->run;
    const struct live_tensors *live = &evidence->live;
    uint64_t bytes = 0;
    FOR_EACH (block, live->blocks)
        if (block->phase == PHASE_SCRIPT && block->lifetime == LIFETIME_STEPS &&
            !is_weight(block) &&
            loop_step_at(run->loops, block->last_use_tick) + STEPS_TO_OUTLIVE >= run->loops->steps)
            bytes += block->bytes;
    return evidence->facts->need.fits && 2 * bytes > live->bytes;
}

static void warn_if_nearly_full(const struct evidence *evidence,
                                const struct device_summary *device, struct findings *found) {
    struct texts *texts = found->texts;
    bool is_listed = evidence->live.snapshot && evidence->live.device == device->id;
    if (!is_nearly_full(evidence->facts, device) || (is_listed && is_filled_on_purpose(evidence)))
        return;
    struct finding finding = live_at(
        evidence->run, snapshot_at(evidence->run, device->id, MOMENT_PEAK), device->id, texts);
    if (!finding.shares)
        return;
    finding.standing = STANDING_WARNING;
    finding.summary = evidence->facts->need.fits ? "The peak comes close to filling the card"
                                                 : "The peak is more than the card has";
    finding.evidence = TEXT("%s alive at the peak, of %s that the job can have",
                            BYTES(device->peak_allocated), BYTES(fmax(room_for_job(device), 0)));
    if (is_listed)
        name_cause(evidence, &finding, texts);
    arrput(found->all, finding);
}

void diagnose_peak(const struct evidence *evidence, struct findings *found) {
    if (evidence->facts->has_oom)
        arrput(found->all, failure_finding(evidence, found->texts));
    FOR_EACH (device, evidence->facts->devices)
        warn_if_nearly_full(evidence, device, found);
}
