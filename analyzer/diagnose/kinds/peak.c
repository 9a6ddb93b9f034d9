// Nothing leaks, but one step needs too much.
#include <ctype.h>

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/settings_advice.h"
#include "analyzer/predict/need/anatomy.h"
#include "analyzer/report/named_pools.h"
#include "analyzer/report/places.h"

// A job that lived is this close to dying.
#define NEARLY_FULL_SHARE 0.9

// If this share of it is older than a history of so few steps, it may have leaked before then.
#define OLDER_SHARE 0.25
#define FEW_STEPS 6
#define LEAK_OR_STEP "The job needs more than it can have, through a leak or one large step"

static const char *const FIXES[PART_LIMIT] = {
    [PART_PARAMETERS] = "quantize the weights, or spread them over several cards",
    [PART_GRADIENTS] = "freeze the layers that need no training, or shard the gradients",
    [PART_OPTIMIZER_STATE] = "use an optimizer with less state, or shard it, as FSDP and ZeRO do",
    [PART_ACTIVATIONS] = "use a smaller batch with gradient accumulation, mixed precision or "
                         "activation checkpointing, and evaluate under torch.no_grad()",
    [PART_TEMPORARIES] = "use a smaller batch, or do the largest operation in pieces; for the "
                         "optimizer's, pass foreach=False or fused=True",
    [PART_WORKSPACES] = "use fewer streams, or lower CUBLAS_WORKSPACE_CONFIG",
    [PART_OTHER] = "make the largest of these smaller, or keep it on the host",
};

static void add_fix(const struct ledger *ledger, struct finding *finding, struct texts *texts) {
    finding->fix = "make the largest of these smaller, or work through the data in pieces";
    if (!ledger->has_parts)
        return;
    enum ledger_part most = 0;
    for (enum ledger_part part = 0; part < PART_LIMIT; part++)
        most = ledger->parts[part] > ledger->parts[most] ? part : most;
    finding->evidence = text_format(texts, "%s; %.0f%% of what is alive is %s", finding->evidence,
                                    100 * ledger->parts[most] / ledger->lines[LINE_POOL_IN_USE],
                                    PART_NAMES[most].label);
    finding->fix = FIXES[most];
}

static struct finding live_at(const struct summary *run, enum moment moment, uint32_t device,
                              struct contribution request, struct texts *texts) {
    struct finding finding = steady_finding(device, 0);
    struct contribution *parts = NULL;
    if (request.site)
        arrput(parts, request);
    FOR_EACH (block, snapshot_at(run, device, moment)->blocks)
        if (counts_as_allocated(block->account))
            arrput(parts, ((struct contribution){
                              &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    FOR_EACH (part, parts)
        finding.bytes += part->bytes;
    finding.shares = shares_of(run, parts, false, texts);
    arrfree(parts);
    return finding;
}

// A leak and a large step end in the same message; so do compiles, which then get the blame.
static void explain_moment(struct finding finding, struct report *report) {
    finding.summary = LEAK_OR_STEP;
    finding.confidence = "medium";
    finding.fix = "if it failed in its first steps, use a smaller batch or model. If it ran for a "
                  "while first, something grows: record it to see what";
    bool has_recompilation = false;
    FOR_EACH (other, report->findings)
        has_recompilation |= other->recompile.is_coming;
    finding.is_cause = !has_recompilation;
    finding.bytes = has_recompilation || !finding.bytes ? UNKNOWN : finding.bytes;
    arrput(report->findings, finding);
}

static const char *parts_text(const struct forecast *forecast, struct texts *texts) {
    const uint64_t *parts = forecast->parts;
    const struct {
        const char *name;
        uint64_t bytes;
    } NAMED[] = {{"weights", parts[ROLE_PARAMETER] + parts[ROLE_FROZEN]},
                 {"gradients", parts[ROLE_GRADIENT]},
                 {"optimizer state", parts[ROLE_OPTIMIZER_STATE]},
                 {"the update's temporaries", parts[ROLE_TEMPORARY]},
                 {"activations", parts[ROLE_ACTIVATION]},
                 {"other tensors", parts[ROLE_OTHER]}};
    const char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(NAMED); i++)
        if (NAMED[i].bytes > forecast->likely / 100)
            text = text_format(texts, "%s%s%s of %s", text ?: "", text ? ", " : "",
                               as_bytes((double)NAMED[i].bytes).text, NAMED[i].name);
    return text ?: "little";
}

static uint64_t left_by_earlier_pass(const struct step_model *model) {
    const struct pass *pass = step_model_pass_at(model, model->moment);
    uint64_t bytes = 0;
    for (const struct block *block = model->blocks; block < model->blocks + pass->first; block++)
        bytes += block->role == ROLE_ACTIVATION && block->phase == PHASE_FORWARD &&
                         is_alive_at(block, model->moment)
                     ? block->bytes
                     : 0;
    return bytes;
}

// Leads with the line that calls the model, or with the site that grew.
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

// What sets this step apart, if anything does.
static void name_cause(const struct forecast *forecast, struct finding *finding,
                       struct report *report) {
    const struct step_model *model = &forecast->model;
    const struct summary *run = model->run;
    struct texts *texts = &report->texts;
    const uint64_t *parts = forecast->parts;
    const struct block *request = &model->blocks[model->recorded - !model->has_died];
    const char *evidence = text_format(
        texts, "%s %s", model->has_died ? "the whole step would hold" : "the peak holds",
        parts_text(forecast, texts));
    if (forecast_outcome(forecast, EDIT_NO_GRAD)) {
        uint64_t left = left_by_earlier_pass(model);
        finding->summary =
            "The model is called with autograd on, and builds a graph that no backward pass uses";
        evidence = left > forecast->likely / 10
                       ? text_format(texts,
                                     "every layer's activations are kept, and the last batch's "
                                     "graph, of %s, is still alive",
                                     as_bytes((double)left).text)
                       : "every layer's activations are kept";
        finding->where.phase = run->has_optimizer ? "evaluation" : finding->where.phase;
        const struct stack_info *info =
            &run->stacks
                 [run->sites[model->blocks[step_model_pass_at(model, model->moment)->first].site]
                      .key.stack];
        put_first(run, run->trace->stacks[info->module_entry].parent, finding, texts);
    } else if (is_outlier(model) && report->steps > 0) {
        finding->summary = text_format(
            texts, "Step %s is far larger than every step before it",
            as_count((uint64_t)MAX(report->steps, 0) + (run->loops->source == STEPS_OPTIMIZER))
                .text);
        evidence = text_format(texts,
                               "no earlier step needed over %s, and this one's blocks from the "
                               "first line are %.0f times those of the step before",
                               as_bytes((double)model->earlier_peak).text, model->growth);
        put_first(run, run->sites[model->grown_site].key.shown_stack, finding, texts);
    } else if (model->is_first_update && request->phase == PHASE_OPTIMIZER) {
        finding->summary =
            "The optimizer's first update makes its state and temporaries, which do not fit";
    } else if (model->has_died && request->phase == PHASE_LOADING) {
        finding->summary = "The model does not fit as it is being loaded";
    } else if (forecast->room && forecast->room < parts[ROLE_PARAMETER] + parts[ROLE_FROZEN] +
                                                      parts[ROLE_GRADIENT] +
                                                      parts[ROLE_OPTIMIZER_STATE]) {
        finding->summary =
            "The weights, their gradients and the optimizer's state do not fit, whatever the batch";
    } else if (forecast_is_mostly_logits(forecast) && !repeated_layer(run, request->layer)) {
        finding->summary = "The logits, and their copies in the loss, take most of the memory";
    } else if (model->is_first_update && request->phase == PHASE_FORWARD &&
               !step_model_has_trained(model, step_model_pass_at(model, model->moment))) {
        finding->summary = "The activations of the first forward pass do not fit";
    }
    finding->evidence =
        text_format(texts, "%s. %c%s", finding->evidence, toupper(*evidence), evidence + 1);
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
        text_format(texts, "%s. %s", finding->evidence,
                    graph.has_trained ? "Earlier steps made fewer or smaller calls, and their "
                                        "backward passes freed the graph"
                                      : "The job has an optimizer, but no backward pass has run");
    finding->confidence = graph.has_trained ? "high" : "medium";
    finding->fix = text_format(
        texts,
        "if the calls' losses are added up, call backward() on each as it comes. If each call "
        "feeds the next, use fewer in a step, or wrap each in torch.utils.checkpoint.checkpoint%s",
        graph.has_trained ? "" : ". If they are not for training, make them under torch.no_grad()");
}

static void explain_failure(const struct evidence *evidence, struct report *report) {
    const struct oom *oom = &report->oom;
    struct texts *texts = &report->texts;
    uint32_t stack = evidence->run->failures.last.stack;
    struct site asker = {.key = {.stack = stack, .shown_stack = stack}};
    struct contribution request = {&asker, (int64_t)MIN(oom->requested, INT64_MAX / 2), {NAN, NAN}};
    struct finding finding = live_at(evidence->run, MOMENT_FAILURE, oom->device, request, texts);
    finding.is_cause = true;
    finding.summary = "One step needs more memory than the job can have";
    finding.evidence =
        text_format(texts, "%s alive, and %s more asked for", as_bytes((double)oom->allocated).text,
                    as_bytes((double)oom->requested).text);
    bool is_outsize = oom->requested > (uint64_t)oom->allocated;
    if (trace_lacks(evidence->run->trace, LACK_ALLOCATED) || !oom->requested) {
        finding.evidence =
            oom->call ? text_format(texts, "%s alive", as_bytes((double)oom->allocated).text)
                      : oom_text(oom, texts);
        is_outsize = oom->capacity != UNKNOWN && oom->requested > (uint64_t)oom->capacity;
    }
    if (trace_is_from(evidence->run->trace, SOURCE_MESSAGE)) {
        arrfree(finding.shares);
        arrput(finding.shares, share_at(evidence->run, stack, texts));
        finding.site_label = "asked at";
        if (!is_outsize) {
            explain_moment(finding, report);
            return;
        }
    }
    finding.where = oom->where;
    finding.bytes = MAX(finding.bytes, report->need.peak_allocated);
    FOR_EACH (other, report->findings)
        finding.is_cause &= !other->is_cause;
    add_fix(report_ledger(report, oom->device, "failure"), &finding, texts);
    if (evidence->forecast.open_graph.bytes) {
        name_open_graph(evidence->run, evidence->forecast.open_graph, &finding, texts);
        arrput(report->findings, finding);
        return;
    }
    if (evidence->forecast.outcomes) {
        name_cause(&evidence->forecast, &finding, report);
        arrput(report->findings, finding);
        return;
    }
    if (is_outsize)
        finding.fix = "the request is larger than all that was alive. Check its shape, or work "
                      "through the data in pieces";
    const char *advice = oom->lacking <= 0 ? settings_advice_add(evidence, &finding, report) : NULL;
    if (advice)
        finding.fix = text_format(texts, "%s. As for the allocator: %s", finding.fix, advice);
    // With few steps before the failure, a fast leak looks the same.
    if (report->steps == UNKNOWN && oom->requested < (uint64_t)oom->allocated)
        finding.confidence = "medium";
    if (!is_outsize && report->steps < FEW_STEPS &&
        (double)evidence->run->older_bytes > OLDER_SHARE * (double)oom->allocated) {
        finding.summary = LEAK_OR_STEP;
        finding.confidence = "medium";
        finding.fix =
            text_format(texts,
                        "much of this is older than the recording. If those lines do not make "
                        "weights or optimizer state, they leak. Otherwise %s",
                        finding.fix);
    }
    arrput(report->findings, finding);
}

static double room_on(const struct device_summary *device) {
    return (double)device->capacity - (double)MAX(device->outside, 0);
}

// An inference server sizes it to fill the card.
static int64_t kv_cache_on(const struct report *report, uint32_t device) {
    FOR_EACH (pool, report->pools)
        if (pool->device == device && strcmp(pool->name, SERVER_POOL_NAMES[SERVER_KV_CACHE]) == 0)
            return pool->peak_allocated;
    return 0;
}

bool is_nearly_full(const struct report *report, const struct device_summary *device) {
    return !report->has_oom && !kv_cache_on(report, device->id) && device->capacity != UNKNOWN &&
           report_ledger(report, device->id, "peak") && grown_bytes(report, device->id) <= 0 &&
           (double)device->peak_allocated >= NEARLY_FULL_SHARE * room_on(device);
}

static void warn_if_nearly_full(const struct evidence *evidence,
                                const struct device_summary *device, struct report *report) {
    const struct summary *run = evidence->run;
    double room = room_on(device);
    if (!is_nearly_full(report, device))
        return;
    struct finding finding =
        live_at(run, MOMENT_PEAK, device->id, (struct contribution){0}, &report->texts);
    finding.summary = report->need.fits ? "The peak comes close to filling the card"
                                        : "The peak is more than the card has";
    finding.evidence =
        text_format(&report->texts, "%s alive at the peak, of %s that the job can have",
                    as_bytes((double)device->peak_allocated).text, as_bytes(fmax(room, 0)).text);
    if (evidence->forecast.outcomes && evidence->forecast.model.device == device->id &&
        finding.shares)
        name_cause(&evidence->forecast, &finding, report);
    else
        add_fix(report_ledger(report, device->id, "peak"), &finding, &report->texts);
    if (finding.shares)
        arrput(report->findings, finding);
}

void diagnose_peak(const struct evidence *evidence, struct report *report) {
    enum culprit culprit = post_mortem_blame(evidence->run, report).culprit;
    if (culprit == CULPRIT_PEAK)
        explain_failure(evidence, report);
    for (ptrdiff_t i = 0; i < arrlen(report->devices) && culprit == CULPRIT_NONE; i++)
        warn_if_nearly_full(evidence, &report->devices[i], report);
}
