#include "analyzer/diagnose/use_trend.h"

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

struct use_sample use_highest(const struct use_sample *samples, size_t count) {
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
    uint64_t most = use_highest(samples, arrlenu(samples)).bytes;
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
    uint64_t peak = use_highest(job, count).bytes;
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

struct judgement use_judge(const struct use_sample *samples, int64_t capacity, bool has_clock,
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
                              as_bytes((double)use_highest(samples, arrlenu(samples)).bytes).text);
    return result;
}
