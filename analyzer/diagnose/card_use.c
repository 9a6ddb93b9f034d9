#include "analyzer/diagnose/card_use.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/use_trend.h"

// The most that all cards used together.
static uint64_t peak_of_all(const struct summary *run) {
    size_t taken[TRACE_MAX_DEVICES] = {0};
    uint64_t total = 0;
    uint64_t peak = 0;
    for (;;) {
        const struct use_sample *next = NULL;
        size_t device = 0;
        for (size_t i = 0; i < TRACE_MAX_DEVICES; i++) {
            const struct use_sample *samples = run->devices[i].use;
            if (taken[i] < arrlenu(samples) &&
                (!next || samples[taken[i]].time_ns < next->time_ns)) {
                next = &samples[taken[i]];
                device = i;
            }
        }
        if (!next)
            return peak;
        total += next->bytes - (taken[device]++ ? next[-1].bytes : 0);
        peak = MAX(peak, total);
    }
}

static void add_ledger(struct report *report, const struct device_summary *device,
                       const char *moment, struct use_sample sample) {
    struct ledger ledger = {.device = device->id,
                            .moment = moment,
                            .title = moment,
                            .seconds = (double)sample.time_ns / NS_PER_SECOND,
                            .step = UNKNOWN};
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        ledger.lines[line] = NAN;
    ledger.lines[LINE_USED] = ledger.lines[LINE_UNEXPLAINED] = (double)sample.bytes;
    if (device->capacity != UNKNOWN) {
        ledger.lines[LINE_TOTAL] = (double)device->capacity;
        ledger.lines[LINE_FREE] = fmax(0, (double)device->capacity - (double)sample.bytes);
    }
    arrput(report->ledgers, ledger);
}

static void add_ledgers(struct report *report, const struct device_summary *device,
                        const struct use_sample *samples, const struct ledger *from_snapshots) {
    add_ledger(report, device, "peak", use_highest(samples, arrlenu(samples)));
    add_ledger(report, device, "end", arrlast(samples));
    FOR_EACH (requested, from_snapshots) {
        if (requested->device != device->id || strcmp(requested->moment, "at") != 0)
            continue;
        struct use_sample last = samples[0];
        FOR_EACH (sample, samples)
            last = (double)sample->time_ns <= requested->seconds * NS_PER_SECOND ? *sample : last;
        add_ledger(report, device, "at", last);
        arrlast(report->ledgers).title = requested->title;
    }
}

// Growth anywhere is the news; then the busiest card's verdict.
static bool outranks(struct judgement a, int64_t a_peak, struct judgement b, int64_t b_peak) {
    return ORDER(a.verdict == VERDICT_GROWING, b.verdict == VERDICT_GROWING) > 0 ||
           ((a.verdict == VERDICT_GROWING) == (b.verdict == VERDICT_GROWING) && a_peak > b_peak);
}

void card_use_explain(const struct summary *run, struct report *report) {
    report->memory.final_reserved = 0;
    struct ledger *from_snapshots = report->ledgers;
    report->ledgers = NULL;
    struct judgement worst = {VERDICT_INCONCLUSIVE, "was not logged.", NAN, NAN};
    struct device_summary chosen = {.peak_reserved = UNKNOWN};
    FOR_EACH (device, report->devices) {
        const struct use_sample *samples = run->devices[device->id].use;
        if (!samples)
            continue;
        device->peak_reserved = (int64_t)use_highest(samples, arrlenu(samples)).bytes;
        device->outside = UNKNOWN;
        report->memory.final_reserved += (int64_t)arrlast(samples).bytes;
        add_ledgers(report, device, samples, from_snapshots);
        struct judgement own = use_judge(samples, device->capacity,
                                         !trace_lacks(run->trace, LACK_CLOCK), &report->texts);
        if (outranks(own, device->peak_reserved, worst, chosen.peak_reserved)) {
            worst = own;
            chosen = *device;
        }
    }
    report->verdict = worst.verdict;
    report->headline =
        text_format(&report->texts, "%sThe use of GPU %u %s",
                    worst.verdict == VERDICT_INCONCLUSIVE ? "Not enough evidence. " : "", chosen.id,
                    worst.text);
    const struct ledger *end = report_ledger(report, chosen.id, "end");
    if (worst.verdict == VERDICT_INCONCLUSIVE && end &&
        end->lines[LINE_USED] >= FULL_SHARE * end->lines[LINE_TOTAL])
        report->headline =
            text_format(&report->texts, "GPU %u is full: %s of its %s is in use. Its use %s",
                        chosen.id, as_bytes(end->lines[LINE_USED]).text,
                        as_bytes(end->lines[LINE_TOTAL]).text, worst.text);
    report->growth = (struct rate){NAN, worst.bytes_per_second};
    report->steps_until_full = NAN;
    report->seconds_until_full = worst.seconds_until_full;
    report->memory.peak_reserved = (int64_t)peak_of_all(run);
    FOR_EACH (ledger, from_snapshots)
        arrfree(ledger->layers);
    arrfree(from_snapshots);
}
