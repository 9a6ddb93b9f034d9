#include "analyzer/predict/baseline.h"

#include "analyzer/base/containers.h"

#define WARN(...) arrput(*warnings, text_format(texts, __VA_ARGS__))

bool baseline_of(const struct explained_run *explained, struct baseline *baseline,
                 const char ***warnings, struct texts *texts, struct error *error) {
    const struct summary *run = explained->summary;
    if (!run->history)
        return fail(error, "%s has no blocks of device memory in it", run->path);
    const struct report *report = &explained->report;
    *baseline = (struct baseline){report->verdict, (double)report->memory.peak_allocated, NAN,
                                  report->is_simulated};
    FOR_EACH (ledger, report->ledgers)
        if (!isnan(ledger->lines[LINE_USED]))
            baseline->overhead = fmax(baseline->overhead, ledger_overhead(ledger) +
                                                              fmax(ledger->lines[LINE_DRIVER], 0));
    if (report->verdict == VERDICT_GROWING)
        WARN("Memory grows in %s, so a longer run needs more than this says.", run->path);
    if (summary_is_partial(run))
        WARN("Part of %s is missing.", run->path);
    if (run->has_folds)
        WARN("Part of %s was folded, so most of its blocks are missing. Record a few steps only.",
             run->path);
    else if (run->is_history_cut)
        WARN("Only the first %s allocations of %s were used.", as_count(MAX_HISTORY_BLOCKS).text,
             run->path);
    if (run->has_optimizer && (!loop_has_steps(run->loops) || run->loops->steps < 2) &&
        report->verdict != VERDICT_OOM)
        WARN("%s has under three steps. An optimizer's state comes only with the first, so record "
             "three.",
             run->path);
    return true;
}

uint64_t baseline_room(const struct baseline *baseline, uint64_t limit) {
    return (uint64_t)fmax(0, (1 - HEADROOM) * (double)limit - fmax(baseline->overhead, 0));
}
