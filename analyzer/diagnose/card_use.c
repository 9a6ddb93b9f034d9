#include "analyzer/diagnose/card_use.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/growth/trend.h"

// A job is on the card while its use is above this share of the way from the least to the most.
#define BUSY_SHARE 0.02
#define IDLE_BYTES (64 * MIB)
// Fewer than this, or a shorter time, cannot tell a leak from a start.
#define LEAST_SAMPLES 30
#define LEAST_SECONDS 120
#define SAMPLES_PER_WINDOW 4
#define WINDOWS 32
// A pool settles by a few segments, and a desktop by a few MiB.
#define LEAST_STEADY_RISES 6
#define LEAST_GROWTH_SHARE 0.02
#define FULL_SHARE 0.97

struct judgement {
    enum verdict verdict;
    const char *text;
    double bytes_per_second;
    double seconds_until_full;
};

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

static struct use_sample highest(const struct use_sample *samples, size_t count) {
    struct use_sample high = samples[0];
    for (size_t i = 1; i < count; i++)
        high = samples[i].bytes > high.bytes ? samples[i] : high;
    return high;
}

// A log often starts before the job and ends after it. Takes the longest stretch in which the card
// was busy, less the samples at its end in which the job was letting go.
static const struct use_sample *find_job(const struct use_sample *samples, size_t *count) {
    uint64_t least = UINT64_MAX;
    FOR_EACH (sample, samples)
        least = MIN(least, sample->bytes);
    uint64_t most = highest(samples, arrlenu(samples)).bytes;
    double idle = least > most / 4 ? 0 : (double)least + BUSY_SHARE * (double)(most - least);
    const struct use_sample *job = samples;
    *count = 0;
    for (size_t i = 0, length = 0; i < arrlenu(samples); i++) {
        length = (double)samples[i].bytes > fmax(idle, IDLE_BYTES) ? length + 1 : 0;
        job = length > *count ? samples + i + 1 - length : job;
        *count = MAX(*count, length);
    }
    for (int i = 0; i < 3 && *count > 1 && job[*count - 1].bytes < most / 2; i++)
        --*count;
    return job;
}

static struct judgement judge_growth(const struct use_sample *job, size_t count, struct trend trend,
                                     uint64_t baseline, int64_t capacity, bool has_ended,
                                     struct texts *texts) {
    uint64_t from_ns = job[trend.from.tick].time_ns;
    uint64_t to_ns = job[trend.to.tick].time_ns;
    double seconds = (double)(to_ns - from_ns) / NS_PER_SECOND;
    struct judgement result = {
        VERDICT_GROWING, "",
        seconds > 0 ? (double)(trend.to.amount - trend.from.amount) / seconds : NAN, NAN};
    uint64_t peak = highest(job, count).bytes;
    result.text = text_format(texts, "from %s to %s", as_bytes((double)baseline).text,
                              as_bytes((double)peak).text);
    if (seconds > 0)
        result.text = text_format(texts, "%s a minute, %s",
                                  as_bytes(60 * result.bytes_per_second).text, result.text);
    result.text = text_format(texts, "grows %s.", result.text);
    if (capacity != UNKNOWN && (double)peak >= FULL_SHARE * (double)capacity) {
        result.text =
            text_format(texts, "%s The card %s full.", result.text, has_ended ? "was" : "is");
    } else if (capacity != UNKNOWN && seconds > 0) {
        result.seconds_until_full = ((double)capacity - (double)peak) / result.bytes_per_second;
        result.text = text_format(texts, "%s At that rate the card is full in %s.", result.text,
                                  as_duration(result.seconds_until_full).text);
    }
    return result;
}

static struct judgement judge(const struct use_sample *samples, int64_t capacity, bool has_clock,
                              struct texts *texts) {
    size_t count;
    const struct use_sample *job = find_job(samples, &count);
    struct judgement result = {VERDICT_INCONCLUSIVE, "shows no job on the card.", NAN, NAN};
    if (!count)
        return result;
    result.text = "was logged too briefly to show a leak. Log several minutes of the job.";
    if (count < LEAST_SAMPLES ||
        (has_clock && job[count - 1].time_ns - job->time_ns < LEAST_SECONDS * NS_PER_SECOND))
        return result;
    size_t windows = MIN(WINDOWS, count / SAMPLES_PER_WINDOW);
    uint64_t floors[WINDOWS];
    memset(floors, 0xff, sizeof floors);
    for (size_t i = 0; i < count; i++)
        floors[i * windows / count] = MIN(floors[i * windows / count], job[i].bytes);
    // The first window has the start in it.
    floors[0] = floors[1];
    struct trend_point points[WINDOWS + 1] = {{0}};
    for (size_t i = 0; i < windows; i++)
        points[i + 1] = (struct trend_point){i, i * count / windows, floors[i]};
    struct trend trend =
        trend_of((struct trend_input){.points = points, .count = windows + 1, .end = windows - 1});
    bool is_large = (double)(trend.last.amount - trend.first.amount) >=
                    LEAST_GROWTH_SHARE * (double)trend.last.amount;
    bool has_ended = job + count < samples + arrlen(samples);
    if (trend.shape == TREND_GROWING && is_large &&
        trend.rises >= MIN(LEAST_STEADY_RISES, windows - 2))
        return judge_growth(job, count, trend, floors[0], capacity, has_ended, texts);
    result.text = "has risen, but too seldom or ever more slowly. Log for longer.";
    if (trend.shape >= TREND_UNCLEAR && is_large)
        return result;
    result.verdict = VERDICT_STABLE;
    result.text = text_format(texts, "is stable, with a peak of %s.",
                              as_bytes((double)highest(job, count).bytes).text);
    return result;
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
    add_ledger(report, device, "peak", highest(samples, arrlenu(samples)));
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
        device->peak_reserved = (int64_t)highest(samples, arrlenu(samples)).bytes;
        device->outside = UNKNOWN;
        report->memory.final_reserved += (int64_t)arrlast(samples).bytes;
        add_ledgers(report, device, samples, from_snapshots);
        struct judgement own =
            judge(samples, device->capacity, !trace_lacks(run->trace, LACK_CLOCK), &report->texts);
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
    report->growth = (struct rate){NAN, worst.bytes_per_second};
    report->steps_until_full = NAN;
    report->seconds_until_full = worst.seconds_until_full;
    report->memory.peak_reserved = (int64_t)peak_of_all(run);
    FOR_EACH (ledger, from_snapshots)
        arrfree(ledger->layers);
    arrfree(from_snapshots);
}
