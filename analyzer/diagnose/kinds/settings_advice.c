#include "analyzer/diagnose/kinds/settings_advice.h"

#include "analyzer/base/containers.h"
#include "analyzer/predict/allocator/trials.h"

#define MODEL_TOLERANCE 0.02
// For a run that lived, a setting must cut the reserved peak by this share.
#define LEAST_SAVING 0.1

static const char *setting_text(struct pool_settings settings, struct texts *texts) {
    if (settings.is_expandable)
        return "expandable_segments:True";
    return settings.max_split_bytes
               ? text_format(texts, "max_split_size_mb:%llu", settings.max_split_bytes / MIB)
               : "default";
}

static bool helps(const struct trial *trial, const struct trial *own) {
    return trial->fits && (!own->fits || (double)trial->peak_reserved <=
                                             (1 - LEAST_SAVING) * (double)own->peak_reserved);
}

// Expandable segments, and the limit that does best; of equals, the one that changes least.
static void choose(const struct trial *trials, struct setting_outcome *outcomes) {
    size_t best = 0;
    for (size_t i = 1; i < arrlenu(trials); i++) {
        if (helps(&trials[i], trials) && trials[i].settings.is_expandable)
            outcomes[i].is_advised = true;
        else if (helps(&trials[i], trials) &&
                 (!best || trials[i].peak_reserved < trials[best].peak_reserved))
            best = i;
    }
    outcomes[best].is_advised = best;
}

static const char *in_words(const struct setting_outcome *outcomes, bool has_failed,
                            struct texts *texts) {
    const char *text = NULL;
    FOR_EACH (outcome, outcomes) {
        struct figure peak = as_bytes((double)outcome->peak_reserved);
        if (outcome->is_advised && text)
            text = text_format(texts, "%s. So does %s, with %s", text, outcome->setting, peak.text);
        else if (outcome->is_advised)
            text = text_format(texts,
                               "set PYTORCH_CUDA_ALLOC_CONF=%s. In a replay of this run's requests "
                               "that %s, with %s reserved at the peak",
                               outcome->setting,
                               has_failed ? "gets past the failure" : "needs far less", peak.text);
    }
    return text
               ?: "neither expandable_segments nor max_split_size_mb helps, in a replay of this "
                  "run's requests";
}

const char *settings_advice_add(const struct evidence *evidence, struct finding *finding,
                                struct findings *found) {
    const struct summary *run = evidence->run;
    size_t moment = evidence->facts->has_oom ? MOMENT_FAILURE : MOMENT_END;
    const struct snapshot *snapshot = snapshot_at(evidence->run, finding->device, moment);
    const struct ledger *ledger = report_ledger(evidence->facts, finding->device,
                                                evidence->facts->has_oom ? "failure" : "end");
    uint64_t recorded_peak = run->devices[finding->device].peak_in_torch_segments;
    if (!recorded_peak || !ledger || isnan(ledger->lines[LINE_FREE]) || summary_is_partial(run) ||
        (evidence->facts->has_oom && run->failures.last.origin != ORIGIN_POOL))
        return NULL;
    uint64_t capacity = snapshot->usage.bytes[ACCOUNT_SEGMENT] + (uint64_t)ledger->lines[LINE_FREE];
    struct trial *trials = trials_run(run, finding->device, capacity);
    bool is_faithful = trials && trials->fits != evidence->facts->has_oom &&
                       fabs((double)trials->peak_reserved - (double)recorded_peak) <=
                           MODEL_TOLERANCE * (double)recorded_peak;
    if (is_faithful) {
        FOR_EACH (trial, trials)
            arrput(finding->settings,
                   ((struct setting_outcome){setting_text(trial->settings, found->texts),
                                             (int64_t)trial->peak_reserved, trial->fits, false}));
        choose(trials, finding->settings);
    }
    arrfree(trials);
    return is_faithful ? in_words(finding->settings, evidence->facts->has_oom, found->texts) : NULL;
}
