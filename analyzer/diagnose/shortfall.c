#include "analyzer/diagnose/shortfall.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/post_mortem.h"

#define TEXT(...) text_format(&report->texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

static void blame_limit(double limit, struct finding *finding, struct report *report) {
    struct oom *oom = &report->oom;
    oom->explanation =
        TEXT("%s was asked of a pool that the job had limited to %s. The card had %s free.",
             BYTES(oom->requested), BYTES(limit), BYTES(oom->free));
    report->need.text = NULL;
    finding->summary = "The job's own limit refused the request, and the card has room";
    finding->evidence = TEXT("the pool held %s of the %s that it was allowed",
                             BYTES(oom->allocated + oom->cached), BYTES(limit));
    finding->confidence = "high";
    finding->fix = "raise the share given to torch.cuda.set_per_process_memory_fraction(), or to "
                   "per_process_memory_fraction in PYTORCH_CUDA_ALLOC_CONF; or remove it";
}

// Other ranks that have touched this card each hold a context, and nothing else.
static uint64_t count_bare_contexts(const struct report *report) {
    int64_t size = 0;
    uint64_t count = 0;
    FOR_EACH (process, report->processes) {
        if (process->last >= report->oom.allocated)
            continue;
        if ((double)process->last > LARGEST_CONTEXT_BYTES || (size && process->last != size))
            return 0;
        size = process->last;
        count++;
    }
    return count;
}

static void blame_others(double others, struct finding *finding, struct report *report) {
    uint64_t contexts = count_bare_contexts(report);
    finding->kind = "other-process";
    finding->bytes = (int64_t)others;
    finding->summary = "Other processes hold the memory that the request needed";
    finding->fix = "stop what else nvidia-smi lists on this card. If it fails again, the job needs "
                   "too much: use a smaller batch or model";
    if (contexts < 2)
        return;
    finding->summary = TEXT("%s other processes each hold a CUDA context on GPU %u, as ranks do "
                            "that open it by mistake",
                            as_count(contexts).text, report->oom.device);
    finding->fix = "in each rank, call torch.cuda.set_device(local_rank) before any other CUDA "
                   "call, and load checkpoints with map_location=\"cpu\". If they are not ranks, "
                   "stop them";
}

static void blame_cache(struct finding *finding, struct report *report) {
    finding->kind = "fragmentation";
    finding->bytes = report->oom.cached;
    finding->summary = "The memory is likely fragmented: enough was cached, but not in one piece";
    finding->fix = "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. If it fails again, the "
                   "job needs too much: use a smaller batch or model";
}

static void blame_outside(struct finding *finding, struct report *report) {
    const struct oom *oom = &report->oom;
    finding->kind = "fixed-overhead";
    finding->bytes = oom->outside;
    finding->summary = "Much of the card is taken outside PyTorch's pool";
    finding->evidence =
        TEXT("%.0f%% of the card is CUDA contexts, a display or other processes; the "
             "message does not say which",
             100 * (double)oom->outside / (double)oom->capacity);
    finding->confidence = "medium";
    finding->fix = "see in nvidia-smi what else is on the card, and stop it. If nothing is, set "
                   "CUDA_MODULE_LOADING=LAZY, and use a smaller batch or model";
}

void shortfall_explain(double limit, struct finding *finding, struct report *report) {
    const struct oom *oom = &report->oom;
    const struct ledger *ledger = report_ledger(report, oom->device, "failure");
    if (!oom->requested || oom->free == UNKNOWN || oom->capacity == UNKNOWN ||
        oom->requested > (uint64_t)oom->capacity)
        return;
    double requested = (double)oom->requested;
    double lacking = requested - (double)oom->free;
    double cached = (double)MAX(oom->cached, 0);
    double others = ledger ? fmax(ledger->lines[LINE_OTHER_PROCESSES], 0) : 0;
    if (lacking <= 0) {
        if (oom->allocated != UNKNOWN && (double)oom->allocated + cached + requested > limit)
            blame_limit(limit, finding, report);
        return;
    }
    if (oom->allocated == UNKNOWN && others < lacking) {
        finding->summary = "The card is full, and the message does not say of what";
        finding->evidence =
            TEXT("%s was lacking. The message is cut short before the job's tensors "
                 "and its cache",
                 BYTES(lacking));
        return;
    }
    if (!others && (double)oom->outside >= fmax(lacking, OVERHEAD_SHARE * (double)oom->capacity)) {
        blame_outside(finding, report);
        return;
    }
    if (cached + others < lacking)
        return;
    const char *cache = TEXT("the %s that PyTorch had cached", BYTES(cached));
    const char *neighbours = TEXT("the %s of other processes", BYTES(others));
    bool is_full = fmax(cached, others) - lacking < SPARE_SHARE * (double)oom->capacity;
    finding->evidence =
        TEXT("%s was lacking, which %s would have covered%s", BYTES(lacking),
             cached < lacking && others < lacking ? TEXT("%s and %s together", cache, neighbours)
             : cached < others                    ? neighbours
                                                  : cache,
             is_full ? ", but with almost nothing to spare for the next request" : "");
    finding->confidence = "medium";
    if (is_full)
        finding->summary = "The job has filled the card, through a leak or one large step";
    else if (cached < others)
        blame_others(others, finding, report);
    else
        blame_cache(finding, report);
}
