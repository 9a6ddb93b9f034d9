#include "analyzer/report/report.h"

#include <inttypes.h>

#include "analyzer/base/containers.h"

void finding_deinit(struct finding *finding) {
    arrfree(finding->shares);
    arrfree(finding->holders);
    arrfree(finding->settings);
    arrfree(finding->kernels);
    arrfree(finding->ranks);
}

void report_deinit(struct report *report) {
    FOR_EACH (finding, report->findings)
        finding_deinit(finding);
    FOR_EACH (ledger, report->ledgers) {
        arrfree(ledger->layers);
        arrfree(ledger->items);
    }
    arrfree(report->ledgers);
    arrfree(report->oom.pins);
    arrfree(report->findings);
    arrfree(report->notices);
    arrfree(report->changes);
    arrfree(report->devices);
    arrfree(report->holders);
    arrfree(report->tensors);
    arrfree(report->idle_pools);
    arrfree(report->job.inputs);
    arrfree(report->job.state);
    arrfree(report->job.lines);
    arrfree(report->processes);
    arrfree(report->pools);
    arrfree(report->ranks);
    arrfree(report->compiles.engines);
    texts_deinit(&report->texts);
}

const char *verdict_name(enum verdict verdict) {
    static const char *const NAMES[] = {[VERDICT_INCONCLUSIVE] = "inconclusive",
                                        [VERDICT_STABLE] = "stable",
                                        [VERDICT_GROWING] = "growing",
                                        [VERDICT_OOM] = "oom"};
    return NAMES[verdict];
}

const struct ledger *report_ledger(const struct report *report, uint32_t device,
                                   const char *moment) {
    FOR_EACH (ledger, report->ledgers)
        if (ledger->device == device && strcmp(ledger->moment, moment) == 0)
            return ledger;
    return NULL;
}

bool is_same_place(struct place a, struct place b) {
    return a.line == b.line && a.offset == b.offset && strcmp(a.file, b.file) == 0 &&
           strcmp(a.function, b.function) == 0;
}

const char *place_label(struct place place, struct texts *texts) {
    if (place.line)
        return text_format(texts, "%s:%u", place.file, place.line);
    if (!*place.module)
        return "an unknown place";
    return text_format(texts, "%s%s%s+0x%" PRIx64, place.function, *place.function ? "() at " : "",
                       place.module, place.offset);
}

const char *rate_text(struct rate rate, struct texts *texts) {
    if (isnan(rate.per_step) && isnan(rate.per_second))
        return "at an unknown rate";
    return isnan(rate.per_step) ? text_format(texts, "%s a second", as_bytes(rate.per_second).text)
                                : text_format(texts, "%s a step", as_bytes(rate.per_step).text);
}

const char *oom_text(const struct oom *oom, struct texts *texts) {
    if (oom->is_on_host && !oom->requested)
        return "the job was killed as the host's memory ran out";
    const char *size =
        oom->requested ? text_format(texts, " for %s", as_bytes((double)oom->requested).text) : "";
    const char *what = oom->call ?: "a request";
    return place_is_known(oom->place)
               ? text_format(texts, "%s%s failed at %s", what, size, place_label(oom->place, texts))
               : text_format(texts, "%s%s failed", what, size);
}

const char *whereabouts_text(struct whereabouts where, struct texts *texts) {
    const char *phase = where.phase;
    if (where.operation)
        return text_format(texts, "the operation %s", where.operation);
    if (phase && (strcmp(phase, "forward") == 0 || strcmp(phase, "backward") == 0))
        phase = text_format(texts, "the %s pass", phase);
    else if (phase && strcmp(phase, "optimizer") == 0)
        phase = "the optimizer's update";
    return where.layer ? text_format(texts, "%s, in the layer %s", phase ?: "a call", where.layer)
                       : phase;
}

const char *tensor_group_text(const struct tensor_group *group, struct texts *texts) {
    return text_format(texts, "%s × %s", as_count((uint64_t)group->count).text,
                       shape_text(&group->shape, texts)
                           ?: as_bytes((double)group->bytes / (double)MAX(group->count, 1)).text);
}
