#include "analyzer/diagnose/growth/trend.h"

#include "schema/basics.h"

// Growth has stopped after a calm this many times as long as its longest recent pause.
#define CALM_FACTOR 2
// A fall smaller than this share of all the growth is noise.
#define NOISE_SHARE 0.1
// After a real fall, the level must pass its old high by this factor, or it is a sawtooth's tooth.
#define NEW_HIGH_FACTOR 1.5
// A cache that fills at random slows down. Below this share of its earlier rate it is slowing,
#define SLOWING_SHARE 0.55
// and below this share of its first rate it is as good as full.
#define SETTLED_SHARE 0.15
// A sawtooth may hide a leak, which shows in windows longer than a tooth, if there are this many.
#define LEAST_COARSE_WINDOWS 8

struct climb {
    const uint64_t *floors;
    uint32_t count;
    uint32_t start;
    uint32_t rises[MAX_WINDOWS]; // the windows with a new high
    uint32_t rise_count;
    uint64_t earlier_high;
};

// The last stretch with no real fall in it.
static struct climb last_climb(const uint64_t *floors, uint32_t count) {
    uint64_t lowest = UINT64_MAX;
    for (uint32_t i = 0; i < count; i++)
        lowest = MIN(lowest, floors[i]);
    double noise = NOISE_SHARE * (double)(floors[count - 1] - lowest);

    struct climb climb = {.floors = floors, .count = count};
    uint64_t high = floors[0];
    for (uint32_t i = 1; i < count; i++) {
        if (floors[i] > high) {
            high = floors[i];
            climb.rises[climb.rise_count++] = i;
        } else if ((double)(high - floors[i]) > noise) {
            climb.earlier_high = MAX(climb.earlier_high, high);
            climb.rise_count = 0;
            high = floors[i];
        }
    }
    climb.start = climb.rise_count ? climb.rises[0] - 1 : 0;
    return climb;
}

static double slope(const struct climb *climb, uint32_t from, uint32_t to) {
    return to > from ? ((double)climb->floors[to] - (double)climb->floors[from]) / (to - from) : 0;
}

static bool has_stopped(const struct climb *climb) {
    uint32_t longest_pause = 1;
    for (uint32_t i = MAX(climb->rise_count / 2, 1); i < climb->rise_count; i++)
        longest_pause = MAX(longest_pause, climb->rises[i] - climb->rises[i - 1]);
    uint32_t calm = climb->count - 1 - climb->rises[climb->rise_count - 1];
    return calm > CALM_FACTOR * longest_pause;
}

// The first rise at or after this share of the way from the first rise to the last.
static uint32_t rise_at(const struct climb *climb, double share) {
    double window =
        climb->rises[0] + share * (climb->rises[climb->rise_count - 1] - climb->rises[0]);
    uint32_t i = 0;
    while (i + 2 < climb->rise_count && climb->rises[i] < window)
        i++;
    return i;
}

// Rates run from rise to rise, so that a leak that comes once an epoch is measured fairly. The
// first quarter is left out of the comparison, as it may hold a warm-up too.
static enum trend_shape shape_of(const struct climb *climb, bool job_died) {
    if (climb->rise_count < LEAST_RISES - 1 ||
        (double)climb->floors[climb->count - 1] < NEW_HIGH_FACTOR * (double)climb->earlier_high)
        return TREND_FLAT;
    if (has_stopped(climb))
        return TREND_STOPPED;
    const uint32_t *rises = climb->rises;
    uint32_t last = climb->rise_count - 1;
    uint32_t quarter = rise_at(climb, 0.25);
    uint32_t middle = rise_at(climb, 0.625);
    double first_rate = slope(climb, climb->start, rises[quarter]);
    double earlier_rate = slope(climb, rises[quarter], rises[middle]);
    double recent_rate = slope(climb, rises[middle], rises[last]);
    // A leak that comes at random can have a quiet stretch, but seldom slows twice running.
    bool is_slowing = recent_rate < SLOWING_SHARE * earlier_rate && earlier_rate < first_rate;
    if (recent_rate < SETTLED_SHARE * first_rate &&
        (is_slowing || last - quarter < 2 * LEAST_RISES))
        return TREND_STOPPED;
    if (job_died)
        return TREND_GROWING;
    return is_slowing || climb->rise_count < LEAST_RISES ? TREND_UNCLEAR : TREND_GROWING;
}

static struct trend trend_at_scale(const uint64_t *floors, uint32_t count, uint32_t scale,
                                   bool job_died) {
    // Lined up with the end, which is what the verdict is about.
    uint32_t skipped = count % scale;
    uint64_t coarse[MAX_WINDOWS];
    for (uint32_t i = 0; i < count - skipped; i++)
        coarse[i / scale] = MIN(i % scale ? coarse[i / scale] : UINT64_MAX, floors[skipped + i]);
    struct climb climb = last_climb(coarse, count / scale);
    struct trend trend = {.shape = shape_of(&climb, job_died), .rises = climb.rise_count};
    if (trend.shape == TREND_FLAT)
        return trend;
    uint32_t from = climb.rises[rise_at(&climb, 0.25)];
    uint32_t to = climb.rises[climb.rise_count - 1];
    trend.first_window = skipped + climb.start * scale;
    trend.from_window = skipped + from * scale;
    trend.last_window = skipped + to * scale;
    trend.baseline = coarse[climb.start];
    trend.top = coarse[climb.count - 1];
    trend.gain = coarse[to] - coarse[from];
    return trend;
}

struct trend trend_of(const uint64_t *floors, uint32_t count, bool job_died) {
    if (!count)
        return (struct trend){0};
    struct trend fine = trend_at_scale(floors, count, 1, job_died);
    for (uint32_t scale = 2; fine.shape == TREND_FLAT && count / scale >= LEAST_COARSE_WINDOWS;
         scale *= 2) {
        struct trend coarse = trend_at_scale(floors, count, scale, false);
        // Noise can rise four times running, but hardly in every window, or eleven of twelve.
        if (coarse.shape == TREND_GROWING && coarse.rises + 1 >= count / scale - count / scale / 12)
            return coarse;
    }
    return fine;
}
