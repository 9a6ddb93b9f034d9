// Memory that the job takes whatever its work: contexts, modules, and a pool taken in advance.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// In a job that lives, modules are worth a finding from this size, if they outweigh its blocks.
#define LEAST_MODULE_BYTES (512.0 * MIB)
// A job cannot do without a context, so only this much of its overhead is taken to be avoidable.
#define AVOIDABLE_OVERHEAD 0.5
// A context is stray if its device was not used after the first steps, of at least this many.
#define LEAST_STEPS_WITHOUT_IT 6

#define BYTES(value) as_bytes((double)(value)).text

static struct finding at_context(const struct summary *run, uint32_t device, double bytes,
                                 struct texts *texts) {
    struct finding finding = steady_finding(device, bytes);
    finding.standing = STANDING_WARNING;
    finding.site_label = "opened at";
    arrput(finding.shares, share_at(run, run->devices[device].context_stack, texts));
    finding.shares->bytes = finding.bytes;
    return finding;
}

static const char *fix_for(const double *lines) {
    if (lines[LINE_MODULES] >= fmax(lines[LINE_CONTEXT], lines[LINE_LIBRARIES]))
        return "load kernels as they are used: set CUDA_MODULE_LOADING=LAZY, with CUDA 11.7 or "
               "later";
    if (lines[LINE_LIBRARIES] > lines[LINE_CONTEXT])
        return "each thread that calls cuBLAS or cuDNN has its own handle. Use fewer threads";
    return "every process pays this on every card that it touches. Run fewer processes on this "
           "card, or use a larger one";
}

static struct finding overhead_finding(const struct summary *run, const struct ledger *ledger,
                                       struct texts *texts) {
    struct finding finding = at_context(run, ledger->device, ledger_overhead(ledger), texts);
    finding.summary = "The context, modules and libraries take much of the card before any work";
    finding.evidence = text_format(texts, "%.0f%% of the card",
                                   100 * ledger_overhead(ledger) / ledger->lines[LINE_TOTAL]);
    const enum ledger_line lines[] = {LINE_CONTEXT, LINE_MODULES, LINE_LIBRARIES, LINE_GRAPHS,
                                      LINE_UNEXPLAINED};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (ledger->lines[lines[i]] > 0)
            finding.evidence =
                text_format(texts, "%s; %s %s", finding.evidence, LINE_NAMES[lines[i]].key,
                            BYTES(ledger->lines[lines[i]]));
    finding.fix = fix_for(ledger->lines);
    return finding;
}

static struct finding idle_pool_finding(const struct evidence *evidence, double bytes,
                                        struct findings *found) {
    const struct summary *run = evidence->run;
    const struct oom *oom = &evidence->facts->oom;
    struct contribution *parts = NULL;
    FOR_EACH (block, snapshot_at(run, oom->device, MOMENT_FAILURE)->blocks)
        if (block->account == ACCOUNT_OTHER_SEGMENT)
            arrput(parts, ((struct contribution){
                              &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    struct finding finding = suspect_finding(oom->device, bytes);
    finding.shares = shares_of(run, parts, false, found->texts);
    arrfree(parts);
    finding.site_label = "taken at";
    finding.summary = "Another framework's pool holds memory that it does not use";
    finding.evidence = text_format(found->texts, "%.0f%% of the card lies idle in it",
                                   100 * bytes / (double)oom->capacity);
    finding.fix = "have that pool take only what it needs. For JAX set "
                  "XLA_PYTHON_CLIENT_PREALLOCATE=false; for TensorFlow, "
                  "TF_FORCE_GPU_ALLOW_GROWTH=true; in CuPy, call free_all_blocks() on the pool";
    return finding;
}

static bool is_stray(const struct summary *run, uint32_t id) {
    const struct device_history *device = &run->devices[id];
    bool works_elsewhere = false;
    for (size_t other = 0; other < TRACE_MAX_DEVICES; other++)
        works_elsewhere |= run->devices[other].launches;
    return device->had_context && !device->launches && works_elsewhere &&
           loop_has_steps(run->loops) && run->loops->steps >= LEAST_STEPS_WITHOUT_IT &&
           loop_step_at(run->loops, device->last_use_tick) < STEPS_TO_OUTLIVE &&
           snapshot_at(run, id, MOMENT_END)->overhead.charged_bytes[CHARGE_CONTEXT] > 0;
}

static struct finding stray_finding(const struct summary *run, const struct ledger *end,
                                    struct texts *texts) {
    double blocks =
        end->lines[LINE_POOL_IN_USE] + end->lines[LINE_POOL_CACHED] + end->lines[LINE_DIRECT];
    struct finding finding = at_context(run, end->device, ledger_overhead(end) + blocks, texts);
    finding.summary = "The job holds a context on a card where it runs no kernel";
    finding.evidence = text_format(texts, "%s for the context, and %s of blocks that no step uses",
                                   BYTES(ledger_overhead(end)), BYTES(blocks));
    finding.fix = "choose the device before this line runs, on this thread too, or hide the other "
                  "cards with CUDA_VISIBLE_DEVICES. Load a checkpoint with map_location=\"cpu\"";
    return finding;
}

static void explain_failure(const struct evidence *evidence, struct findings *found) {
    const struct oom *oom = &evidence->facts->oom;
    const struct ledger *ledger = report_ledger(evidence->facts, oom->device, "failure");
    double capacity = capacity_at_failure(evidence->run, oom);
    double overhead = isnan(ledger->lines[LINE_OTHER_PROCESSES]) ? 0 : ledger_overhead(ledger);
    // An ordinary context is not to blame where a model's own pass takes more.
    bool is_ordinary = overhead <= LARGEST_CONTEXT_BYTES && evidence->pass.forward_bytes;
    if (capacity && !is_ordinary && overhead >= OVERHEAD_SHARE * capacity &&
        AVOIDABLE_OVERHEAD * overhead >= (double)oom->lacking) {
        struct finding finding = overhead_finding(evidence->run, ledger, found->texts);
        finding.standing = STANDING_SUSPECT;
        finding.would_have_fitted = true;
        arrput(found->all, finding);
    }
    double idle = idle_foreign_bytes(evidence->run, oom);
    if (capacity && oom->lacking <= 0 && idle >= CROWDED_SHARE * capacity)
        arrput(found->all, idle_pool_finding(evidence, idle, found));
}

void diagnose_fixed_overhead(const struct evidence *evidence, struct findings *found) {
    const struct summary *run = evidence->run;
    if (evidence->facts->has_oom) {
        explain_failure(evidence, found);
        return;
    }
    FOR_EACH (device, evidence->facts->devices) {
        const struct ledger *end = report_ledger(evidence->facts, device->id, "end");
        if (end && is_stray(run, device->id))
            arrput(found->all, stray_finding(run, end, found->texts));
        else if (end && end->lines[LINE_MODULES] >=
                            fmax(LEAST_MODULE_BYTES, (double)device->peak_reserved))
            arrput(found->all, overhead_finding(run, end, found->texts));
    }
}
