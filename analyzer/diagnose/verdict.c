#include "analyzer/diagnose/verdict.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/compile_notes.h"
#include "analyzer/diagnose/imported.h"
#include "analyzer/diagnose/kinds/host_memory.h"
#include "analyzer/report/places.h"

#define PARTS_NAMED 4
// Longer than a job waits for data or a checkpoint.
#define IDLE_SECONDS 300

static bool is_rising(struct rate rate) {
    return rate.per_step > 0 || rate.per_second > 0;
}

// With no device, of all together.
static struct rate growth_on(const struct report *report, const uint32_t *device, bool is_on_host) {
    struct rate total = {0};
    FOR_EACH (finding, report->findings) {
        if (finding->is_growth && is_rising(finding->rate) && finding->is_on_host == is_on_host &&
            (!device || finding->device == *device)) {
            total.per_step += finding->rate.per_step;
            total.per_second += finding->rate.per_second;
        }
    }
    return is_rising(total) ? total : (struct rate){NAN, NAN};
}

static void add_shares_of_growth(struct report *report) {
    double total = 0;
    FOR_EACH (finding, report->findings)
        total += finding->is_growth ? (double)MAX(finding->bytes, 0) : 0;
    FOR_EACH (finding, report->findings)
        finding->share_of_growth =
            finding->is_growth && finding->bytes > 0 ? (double)finding->bytes / total : NAN;
}

// A graph's private pool is lost whole, so where compiles grow, all that is reserved is taken.
static double room_on(const struct report *report, const struct device_summary *device) {
    double taken = (double)device->peak_allocated;
    double slack = 0;
    // A pool that took most of the card in advance takes no more.
    FOR_EACH (pool, report->pools)
        if (pool->device == device->id && framework_of(engine_called(pool->name))->limit_fix &&
            2 * pool->peak_reserved > device->capacity &&
            pool->peak_allocated == device->peak_allocated)
            return (double)(pool->peak_reserved - pool->peak_allocated);
    FOR_EACH (finding, report->findings) {
        if (finding->device != device->id)
            continue;
        slack += (double)finding->slack;
        if (finding->is_growth && finding->recompile.engine)
            taken =
                fmax(taken, fmin((double)device->peak_reserved, taken + (double)finding->bytes));
    }
    return fmax(0, (double)(device->capacity - MAX(device->outside, 0)) - taken) + slack;
}

// A device is full when its peak, not its floor, reaches what is left for the job.
static void forecast(struct report *report) {
    FOR_EACH (device, report->devices) {
        struct rate rate = growth_on(report, &device->id, false);
        if (device->capacity == UNKNOWN || !is_rising(rate))
            continue;
        double room = room_on(report, device);
        report->steps_until_full = fmin(report->steps_until_full, room / rate.per_step);
        report->seconds_until_full = fmin(report->seconds_until_full, room / rate.per_second);
    }
}

// A server that waits for requests grows only when it gets one, so the clock foretells nothing.
static void allow_for_idleness(const struct summary *run, struct report *report) {
    double idle = ((double)run->duration_ns - (double)run->last_work_ns) / NS_PER_SECOND;
    double step_seconds = report->growth.per_step / report->growth.per_second;
    if (report->source || !run->work || idle < fmax(IDLE_SECONDS, 2 * step_seconds))
        return;
    report->seconds_until_full = NAN;
    arrput(report->notices, text_format(&report->texts, "The job has been idle for the last %s.",
                                        as_duration(idle).text));
}

static const char *growing_headline(struct report *report) {
    struct texts *texts = &report->texts;
    if (!is_rising(report->growth) && is_rising(growth_on(report, NULL, true))) {
        report->growth = growth_on(report, NULL, true);
        return text_format(texts, "Pinned host memory grows %s. The card's memory does not.",
                           rate_text(report->growth, texts));
    }
    if (!is_rising(report->growth))
        return "Memory grows, at a rate that this trace cannot give.";
    const char *grows = text_format(texts, "Memory grows %s.", rate_text(report->growth, texts));
    struct figure time = as_duration(report->seconds_until_full);
    if (report->steps_until_full < 1)
        return text_format(texts, "%s The card is full.", grows);
    if (!isnan(report->steps_until_full))
        return text_format(
            texts, "%s The card will be full in about %s steps%s.", grows,
            as_roughly(report->steps_until_full).text,
            isnan(report->seconds_until_full) ? "" : text_format(texts, " (%s)", time.text));
    if (!isnan(report->seconds_until_full))
        return text_format(texts, "%s The card will be full in %s.", grows, time.text);
    return grows;
}

static const char *oom_headline(struct report *report) {
    struct texts *texts = &report->texts;
    const char *text =
        text_format(texts, "Out of memory%s: %s.",
                    report->steps == UNKNOWN ? ""
                                             : text_format(texts, " after %s step%s",
                                                           as_count((uint64_t)report->steps).text,
                                                           report->steps == 1 ? "" : "s"),
                    oom_text(&report->oom, texts));
    if (!is_rising(report->growth))
        return text;
    return text_format(texts, "%s Memory grew %s.", text, rate_text(report->growth, texts));
}

static const char *remark_label(const struct remark *remark, struct texts *texts) {
    uint32_t stack = rising_site(remark->loop, &remark->rise)->key.shown_stack;
    return place_label(place_of(remark->loop->run, stack, texts), texts);
}

// ": 253 MiB of parameters, …", largest first; empty where tensors have no purposes.
static const char *made_of(struct report *report) {
    const struct ledger *peak = NULL;
    FOR_EACH (ledger, report->ledgers)
        if (strcmp(ledger->moment, "peak") == 0 && ledger->has_parts &&
            (!peak || ledger->lines[LINE_POOL_IN_USE] > peak->lines[LINE_POOL_IN_USE]))
            peak = ledger;
    // A loader may first take the whole size in one block, only to warm the pool up.
    const struct ledger *end = peak ? report_ledger(report, peak->device, "end") : NULL;
    peak = end && end->lines[LINE_POOL_IN_USE] > 0.99 * peak->lines[LINE_POOL_IN_USE] ? end : peak;
    const char *text = "";
    double parts[PART_LIMIT] = {0};
    if (peak)
        memcpy(parts, peak->parts, sizeof parts);
    for (int named = 0; peak && named < PARTS_NAMED; named++) {
        enum ledger_part most = 0;
        for (enum ledger_part part = 0; part < PART_LIMIT; part++)
            most = parts[part] > parts[most] ? part : most;
        if (parts[most] > peak->lines[LINE_POOL_IN_USE] / 20)
            text = text_format(&report->texts, "%s%c %s of %s", text, named ? ',' : ':',
                               as_bytes(parts[most]).text, PART_NAMES[most].label);
        parts[most] = 0;
    }
    return text;
}

// Why the run cannot be called stable, and what to record next; NULL if it can.
static const char *doubt(const struct evidence *evidence, struct report *report) {
    const struct summary *run = evidence->run;
    const struct growth *growth = &evidence->growth;
    if (trace_run_value(run->trace, RUN_LOG))
        return "A log has no memory in it. To see what the job keeps, record it with vramtrace "
               "run.";
    if (trace_run_value(run->trace, RUN_SOURCE) && imported_doubt(run, report))
        return imported_doubt(run, report);
    if (report->memory.peak_reserved <= 0)
        return report->events.allocations && run->trace->notice_count
                   ? "No allocation could be recorded; see the notes."
                   : "The job allocated no device memory.";
    if (summary_is_partial(run))
        return "No growth was found, but part of the run is missing. Record it again.";
    if (is_rising(growth->unexplained_rate))
        return text_format(
            &report->texts,
            "The job's blocks do not grow, but the card's use does, by %s. Look for "
            "library handles or CUDA graphs made in the loop, or for another process.",
            rate_text(growth->unexplained_rate, &report->texts));
    FOR_EACH (segments, growth->segments)
        if (segments->shape == TREND_UNCLEAR)
            return text_format(&report->texts,
                               "A pool that does not show its blocks has taken %s more since the "
                               "start, too few times to call it a leak. Record a longer run.",
                               as_bytes((double)segments->bytes).text);
    if (growth->unclear.loop)
        return text_format(&report->texts,
                           "Memory from %s has risen by %s, but %s. Record a longer run.",
                           remark_label(&growth->unclear, &report->texts),
                           as_bytes((double)growth->unclear.rise.amount).text,
                           growth->unclear.rise.trend.rises <= LEAST_RISES
                               ? "too few times to call it a leak"
                               : "ever more slowly, like a cache that fills");
    if (is_too_short(evidence))
        return "The run is too short to show a leak. Record at least ten steps.";
    return NULL;
}

static void conclude_without_findings(const struct evidence *evidence, struct report *report) {
    const struct growth *growth = &evidence->growth;
    struct texts *texts = &report->texts;
    const char *reason = doubt(evidence, report);
    if (reason) {
        report->verdict = VERDICT_INCONCLUSIVE;
        report->headline =
            is_too_short(evidence) && report->memory.peak_allocated > 0 && !report->source &&
                    !(report->findings && report->findings->recompile.engine)
                ? text_format(texts, "The peak is %s%s. %s",
                              as_bytes((double)report->memory.peak_allocated).text, made_of(report),
                              reason)
                : text_format(
                      texts, "Not enough evidence%s. %s",
                      report->findings && report->findings->recompile.engine ? " about memory" : "",
                      reason);
    } else if (is_rising(growth->allocated_rate)) {
        report->verdict = VERDICT_GROWING;
        report->growth = growth->allocated_rate;
        report->headline = text_format(texts, "Memory grows %s, but no one line accounts for it.",
                                       rate_text(report->growth, texts));
    } else if (is_rising(growth->reserved_rate)) {
        report->verdict = VERDICT_GROWING;
        report->growth = growth->reserved_rate;
        report->headline =
            text_format(texts, "The pool's cache grows %s, though the memory in use does not.%s",
                        rate_text(report->growth, texts),
                        report->findings ? "" : " Sizes that keep changing can do that.");
    } else {
        report->verdict = VERDICT_STABLE;
        report->headline = text_format(texts, "Memory is stable, with a peak of %s.",
                                       as_bytes((double)report->memory.peak_allocated).text);
        FOR_EACH (finding, report->findings)
            if (is_rising(finding->rate) && strcmp(finding->kind, "other-process") == 0)
                report->headline = text_format(texts, "%s Other processes' memory grows %s.",
                                               report->headline, rate_text(finding->rate, texts));
        if (growth->segments && (growth->segments->is_named || growth->segments->count))
            arrput(report->notices, "The pool does not show its blocks, so a leak smaller than one "
                                    "of them would not have shown yet.");
        if (growth->stopped.loop)
            arrput(report->notices,
                   text_format(texts, "Memory from %s rose by %s, then levelled off.",
                               remark_label(&growth->stopped, texts),
                               as_bytes((double)growth->stopped.rise.amount).text));
    }
}

static bool has_growth(const struct report *report) {
    FOR_EACH (finding, report->findings)
        if (finding->is_growth)
            return true;
    return false;
}

// With no device in use, the host's memory is what runs out.
static double host_growth(const struct report *report) {
    double bytes = 0;
    FOR_EACH (finding, report->findings)
        if (finding->recompile.is_coming &&
            (report->memory.peak_reserved <= 0 || (report->is_on_cpu && !has_growth(report))))
            bytes = fmax(bytes, finding->recompile.host_bytes_per_compile);
    return bytes;
}

void conclude(const struct evidence *evidence, struct report *report) {
    report->growth = growth_on(report, NULL, false);
    report->steps_until_full = report->seconds_until_full = NAN;
    add_shares_of_growth(report);
    if (host_ran_out(evidence->run, report)) {
        report->has_oom = true;
        report->oom = host_failure(evidence->run, &report->texts);
        report->verdict = VERDICT_OOM;
        report->headline = text_format(&report->texts, "Out of host memory, not the card's: %s.",
                                       oom_text(&report->oom, &report->texts));
        arrfree(report->changes);
    } else if (report->has_oom) {
        report->verdict = VERDICT_OOM;
        report->headline = oom_headline(report);
    } else if (host_growth(report) > 0) {
        report->verdict = VERDICT_GROWING;
        report->headline = text_format(
            &report->texts, "No device is used. The host's memory grows %s with each compile.",
            as_bytes(host_growth(report)).text);
    } else if (has_growth(report)) {
        report->verdict = VERDICT_GROWING;
        forecast(report);
        allow_for_idleness(evidence->run, report);
        report->headline = growing_headline(report);
    } else {
        conclude_without_findings(evidence, report);
    }
    if (report->has_oom && report->findings)
        report->oom.cause = report->findings->kind;
    compile_notes_add(evidence, report);
}
