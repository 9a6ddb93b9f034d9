#include "analyzer/predict/footing.h"

#include "analyzer/explain.h"
#include "analyzer/support/containers.h"

#define WARN(...) arrput(*warnings, text_format(texts, __VA_ARGS__))

bool footing_of(const struct recording *recording, struct footing *footing, const char ***warnings,
                struct texts *texts, struct error *error) {
    const struct replay *stock = recording->replays;
    if (!stock->inventories.history)
        return fail(error, "%s has no blocks of device memory in it", recording->path);
    struct report report;
    explain_recording(recording, &report);
    *footing = (struct footing){report.verdict, (double)report.memory.peak_allocated, NAN,
                                report.is_simulated};
    FOR_EACH (ledger, report.ledgers)
        if (!isnan(ledger->lines[LINE_USED]))
            footing->overhead = fmax(footing->overhead,
                                     ledger_overhead(ledger) + fmax(ledger->lines[LINE_DRIVER], 0));
    if (report.verdict == VERDICT_GROWING)
        WARN("Memory grows in %s, so a longer run needs more than this says.", recording->path);
    if (replay_is_partial(stock))
        WARN("Part of %s is missing.", recording->path);
    if (stock->phase.folds)
        WARN("Part of %s was folded, so most of its blocks are missing. Record a few steps only.",
             recording->path);
    else if (stock->inventories.tick > MAX_HISTORY_TICKS)
        WARN("Only the first %s allocations and frees of %s were used.",
             as_count(MAX_HISTORY_TICKS).text, recording->path);
    if (stock->has_pool_samples)
        WARN("A pool in %s does not show its blocks, so they are left out.", recording->path);
    if (stock->has_optimizer && arrlen(stock->inventories.step_ticks) < 2 &&
        report.verdict != VERDICT_OOM)
        WARN("%s has under three steps. An optimizer's state comes only with the first, so record "
             "three.",
             recording->path);
    report_deinit(&report);
    return true;
}

uint64_t footing_room(const struct footing *footing, uint64_t limit) {
    return (uint64_t)fmax(0, (1 - HEADROOM) * (double)limit - fmax(footing->overhead, 0));
}
