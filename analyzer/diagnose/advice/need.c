#include "analyzer/diagnose/advice/need.h"

#include <math.h>

#include "analyzer/diagnose/advice/change_text.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/report/named_pools.h"

#define BYTES(value) as_bytes((double)(value)).text

static const char ROUGH[] =
    "That estimate and the peaks below are rough, since the job died before layers that are unlike "
    "any that ran. vramtrace simulate measures the whole step, with no GPU.";

static const struct device_summary *fullest_device(const struct report *report) {
    const struct device_summary *fullest = NULL;
    FOR_EACH (device, report->devices)
        if (report->has_oom ? device->id == report->oom.device
                            : !fullest || device->peak_reserved > fullest->peak_reserved)
            fullest = device;
    return fullest;
}

// NULL if the job fits and something grows: then that is the answer, and the peak only its end.
static uint8_t *growth_by_site(const struct evidence *evidence, bool is_too_large) {
    if (!is_too_large &&
        (evidence->growth.groups || evidence->growth.recompilations || evidence->hidden))
        return NULL;
    uint8_t *growth = zeroed_array(arrlenu(evidence->run->sites) + 1, 1);
    FOR_EACH (group, evidence->growth.groups)
        FOR_EACH (rise, group->rises)
            growth[rise->site] = rise_swells(rise) ? SITE_SWELLS : SITE_KEEPS_BLOCKS;
    return growth;
}

// A request that failed may be only the first of many, and the cache's state only a symptom.
static void reconsider_failure(const struct forecast *forecast, struct report *report) {
    struct oom *oom = &report->oom;
    const struct outcome_of_edits *best = forecast->outcomes;
    enum edit_kind kind = best && best->fits ? best->edits->kind : EDIT_LIMIT;
    int64_t lacking = (int64_t)forecast->likely - (int64_t)forecast->room;
    oom->is_from_growth = kind == EDIT_RELEASE_GROWTH;
    oom->is_explained = kind != EDIT_LIMIT && kind != EDIT_ALLOCATOR;
    if (oom->lacking <= 0 && lacking > 0 && forecast->room) {
        oom->explanation = text_format(
            &report->texts,
            "%s But the rest of the step needs more again, so no setting of the allocator helps.",
            oom->explanation);
        arrfree(oom->pins);
    }
    oom->lacking = forecast->room ? MAX(oom->lacking, lacking) : oom->lacking;
}

static const char *need_text(const struct need *need, struct texts *texts) {
    const char *text = text_format(texts, "at least %s", BYTES(need->peak_allocated));
    if (need->likely_allocated > need->peak_allocated + need->peak_allocated / 20)
        text = text_format(
            texts, "%s; with the rest of the step, which it never reached, probably about %s", text,
            BYTES(need->likely_allocated));
    if (need->room == UNKNOWN)
        return text_format(texts, "%s.", text);
    bool seems_to_fit = MAX(need->peak_allocated, need->likely_allocated) <= need->room;
    return text_format(texts, "%s. The card has %s for tensors%s.", text, BYTES(need->room),
                       seems_to_fit ? ", and some of that is lost between them" : "");
}

// A simulated card can give more than it has. The ledger then has nothing free, and the room is
// found from the card's size.
static bool is_overcommitted(const struct device_summary *device, const struct ledger *peak,
                             struct need *need) {
    double others = fmax(peak->lines[LINE_DRIVER], 0) + fmax(peak->lines[LINE_OTHER_PROCESSES], 0);
    int64_t room = device->capacity - llround(others) - need->overhead;
    bool is_over =
        need->overhead != UNKNOWN && device->capacity != UNKNOWN && device->peak_reserved > room;
    need->room = is_over ? MAX(room, 0) : need->room;
    return is_over;
}

// On a card that is too small for its cache, a pool gives some of that back.
static void add_totals(struct need *need, int64_t least_room, bool is_over) {
    int64_t reserved = MAX(need->peak_reserved, need->peak_allocated);
    least_room = least_room ?: reserved;
    need->fits &= !is_over || least_room <= need->room;
    need->low = need->peak_allocated + need->overhead;
    need->least = least_room + need->overhead;
    if (is_over && need->fits)
        need->peak_reserved = need->room;
    need->total = MAX(need->peak_reserved, need->peak_allocated) + need->overhead;
    need->high = need->is_at_least ? UNKNOWN : reserved + need->overhead;
}

void need_add(struct evidence *evidence, struct report *report) {
    struct need *need = &report->need;
    const struct oom *oom = &report->oom;
    const struct device_summary *device = fullest_device(report);
    *need = (struct need){.device = device ? device->id : 0,
                          .peak_allocated = UNKNOWN,
                          .peak_reserved = UNKNOWN,
                          .total = UNKNOWN,
                          .overhead = UNKNOWN,
                          .least = UNKNOWN,
                          .low = UNKNOWN,
                          .high = UNKNOWN,
                          .likely_allocated = UNKNOWN,
                          .room = UNKNOWN,
                          .is_at_least = report->has_oom,
                          .fits = !report->has_oom};
    const struct ledger *ledger =
        device ? report_ledger(report, device->id, report->has_oom ? "failure" : "peak") : NULL;
    if (!ledger || trace_lacks(evidence->run->trace, LACK_ALLOCATED) ||
        (!report->has_oom && trace_lacks(evidence->run->trace, LACK_HISTORY)))
        return;
    const struct snapshot *snapshot =
        snapshot_at(evidence->run, device->id, report->has_oom ? MOMENT_FAILURE : MOMENT_PEAK);
    if (!isnan(ledger->lines[LINE_FREE]))
        need->room = (int64_t)usage_reserved(&snapshot->usage) + llround(ledger->lines[LINE_FREE]);
    const struct ledger *end = report_ledger(report, device->id, "end");
    if (!isnan(ledger->lines[LINE_USED]))
        need->overhead = llround(fmax(ledger_overhead(ledger), end ? ledger_overhead(end) : 0));
    bool is_over =
        report->is_simulated && !report->has_oom && is_overcommitted(device, ledger, need);
    if (report->has_oom && failure_is_capped(evidence->run, oom))
        need->room = oom->allocated + oom->cached;
    AUTO_FREE uint8_t *growth = growth_by_site(evidence, report->has_oom || is_over);
    struct forecast *forecast = &evidence->forecast;
    if (growth)
        *forecast =
            forecast_make(evidence->run, device->id, (uint64_t)MAX(need->room, is_over), growth);
    if (forecast->open_graph.bytes) {
        evidence_forget_growth(evidence);
        report->oom.is_explained = true;
    }
    need->peak_allocated = device->peak_allocated;
    if (report->has_oom) {
        int64_t reached = oom->allocated + (int64_t)MIN(oom->requested, INT64_MAX / 2);
        need->peak_allocated = MAX(MAX(need->peak_allocated, reached), (int64_t)forecast->least);
        need->likely_allocated =
            forecast->model.blocks ? MAX((int64_t)forecast->likely, need->peak_allocated) : UNKNOWN;
        need->text = need_text(need, &report->texts);
        if (forecast_is_rough(forecast))
            need->text = text_format(&report->texts, "%s %s", need->text, ROUGH);
    }
    if (report->has_oom && forecast->model.blocks)
        reconsider_failure(forecast, report);
    need->peak_reserved = trace_lacks(evidence->run->trace, LACK_RESERVED)
                              ? UNKNOWN
                              : MAX(device->peak_reserved, need->peak_allocated);
    if (need->overhead != UNKNOWN)
        add_totals(need, (int64_t)forecast->least_room, is_over);
}

static const struct finding *first_of(const struct report *report, const char *kind) {
    FOR_EACH (finding, report->findings)
        if (strcmp(finding->kind, kind) == 0)
            return finding;
    return NULL;
}

static const char *fix_from(const struct change_advice *best, const struct need *need,
                            bool is_rough, struct texts *texts) {
    const char *text = text_format(texts, "%s. The peak would be about %s", best->text,
                                   BYTES(best->peak_allocated));
    if (is_rough)
        return text_format(texts, "%s by a rough estimate, which %s", text,
                           best->fits ? "should fit" : "may still be too much");
    return need->room == UNKNOWN || need->fits
               ? text
               : text_format(texts, "%s, which %s", text,
                             best->fits ? "fits" : "is still too much");
}

// A server's cache has whatever size it is told to have, so it is the first thing to give way.
static bool add_smaller_cache(const struct summary *run, struct report *report) {
    const struct need *need = &report->need;
    if (!report->has_oom || need->room == UNKNOWN || !first_of(report, "peak"))
        return false;
    const struct snapshot *failure = snapshot_at(run, report->oom.device, MOMENT_FAILURE);
    int64_t cache = (int64_t)server_pool_bytes(run, failure, SERVER_KV_CACHE).allocated;
    int64_t peak = MAX(need->likely_allocated, need->peak_allocated);
    int64_t saving = MAX(peak - need->room, 0) + cache / 4;
    if (saving >= cache)
        return false;
    const char *text = text_format(&report->texts,
                                   "lower vLLM's gpu_memory_utilization, so that its KV cache "
                                   "takes %s and not %s",
                                   BYTES(cache - saving), BYTES(cache));
    arrput(report->changes, ((struct change_advice){"kv-cache", text, peak - saving, true}));
    return true;
}

void changes_add(const struct evidence *evidence, struct report *report) {
    const struct forecast *forecast = &evidence->forecast;
    const struct finding *retained = first_of(report, "retained");
    const struct finding *unused = first_of(report, "unused");
    const char *own_words[EDIT_LIMIT] = {
        [EDIT_RELEASE_GROWTH] = retained ? retained->fix : NULL,
        [EDIT_RELEASE] = unused ? unused->fix : unused_fix(evidence, &report->texts)};
    if (!report->has_oom && first_of(report, "fragmentation"))
        arrput(report->changes,
               ((struct change_advice){"allocator", first_of(report, "fragmentation")->fix,
                                       report->need.peak_allocated, true}));
    bool has_smaller_cache = add_smaller_cache(evidence->run, report);
    FOR_EACH (outcome, forecast->outcomes)
        arrput(report->changes, change_advice_of(forecast, outcome, own_words, &report->texts));
    // With no replay, the peak is that of the end less what has piled up.
    if (retained && !forecast->model.blocks && retained->bytes > 0 &&
        report->need.peak_allocated >= retained->bytes)
        arrput(report->changes,
               ((struct change_advice){"release", retained->fix,
                                       report->need.peak_allocated -
                                           llround(fmin(grown_bytes(report, retained->device),
                                                        (double)report->need.peak_allocated)),
                                       true}));
    FOR_EACH (finding, report->findings)
        if ((forecast->outcomes || has_smaller_cache) && strcmp(finding->kind, "peak") == 0)
            finding->fix = fix_from(report->changes, &report->need, forecast_is_rough(forecast),
                                    &report->texts);
}
