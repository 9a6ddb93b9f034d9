#include "analyzer/diagnose/growth/trend.h"

#include "analyzer/base/containers.h"

// Memory is old once it has lasted this many times as long as any that was given back.
#define OLD_FACTOR 1.5
// Growth has stopped after a calm this many times as long as its longest recent pause.
#define CALM_FACTOR 2
// A fall smaller than this share of the gain is noise.
#define NOISE_SHARE 0.1
// Pauses are even if the shortest is this share of the longest.
#define EVEN_SHARE 0.85
// A cache that fills at random slows down. Below this share of its earlier rate it is slowing,
#define SLOWING_SHARE 0.55
// and below this share of its first rate it is as good as full.
#define SETTLED_SHARE 0.15

struct falls {
    uint64_t longest_stay; // of anything that was given back
    uint64_t next_longest;
    uint64_t deepest;
    struct trend_point fall; // that ended the longest, with what it gave back
};

// What goes is taken to be what came last, so a full cache that replaces its oldest never falls.
static struct falls find_falls(struct trend_input input, uint64_t gain) {
    struct stay {
        uint64_t since;
        uint64_t amount;
    } *stays = NULL;
    struct falls falls = {0};
    double noise = NOISE_SHARE * (double)gain;
    uint64_t top = 0;
    for (const struct trend_point *point = input.points; point < input.points + input.count;
         point++) {
        uint64_t since = point->at;
        top = point > input.points && point[-1].amount > point->amount ? MAX(top, point[-1].amount)
                                                                       : 0;
        while (arrlen(stays) && arrlast(stays).amount > point->amount)
            since = arrpop(stays).since;
        if (!arrlen(stays) || arrlast(stays).amount < point->amount)
            arrput(stays, ((struct stay){since, point->amount}));
        uint64_t stay = point->at - since;
        if (!top || (double)(top - point->amount) <= noise)
            continue;
        falls.deepest = MAX(falls.deepest, top - point->amount);
        if (since >= falls.fall.at || stay <= falls.longest_stay)
            falls.next_longest = MAX(falls.next_longest, MIN(stay, falls.longest_stay));
        if (stay > falls.longest_stay) {
            falls.longest_stay = stay;
            falls.fall = (struct trend_point){point->at, point->tick, top - point->amount};
        }
    }
    arrfree(stays);
    return falls;
}

// Each time that the series left a level for good. An stb_ds array, from the first.
static struct trend_point *lasting_rises(struct trend_input input) {
    struct trend_point *rises = NULL;
    for (size_t i = 1; i < input.count; i++) {
        struct trend_point point = input.points[i];
        uint64_t first_amount = input.points->amount;
        while (arrlen(rises) &&
               (arrlen(rises) > 1 ? rises[arrlen(rises) - 2].amount : first_amount) >= point.amount)
            (void)arrpop(rises);
        if (arrlen(rises) && arrlast(rises).amount >= point.amount)
            arrlast(rises).amount = point.amount;
        else if (point.amount > first_amount)
            arrput(rises, point);
    }
    return rises;
}

// The old rises, with at most one in each window of the time since the first.
struct climb {
    struct trend_point rises[MAX_WINDOWS + 2];
    size_t count;
};

static void gather(const struct trend_point *rises, size_t count, uint64_t end,
                   struct climb *climb) {
    uint64_t width = (end - rises->at) / MAX_WINDOWS + 1;
    climb->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || i + 1 == count ||
            (rises[i + 1].at - rises->at) / width != (rises[i].at - rises->at) / width)
            climb->rises[climb->count++] = rises[i];
}

static uint64_t pause_before(const struct climb *climb, size_t index) {
    return climb->rises[index].at - climb->rises[index - 1].at;
}

static uint64_t span_of(const struct climb *climb) {
    return climb->rises[climb->count - 1].at - climb->rises->at;
}

// Rises come in bursts, such as one an epoch, between pauses at least half as long as the longest.
struct bursts {
    size_t count;
    uint64_t longest_pause;
    uint64_t shortest_pause;
    uint64_t last_start;
};

static struct bursts bursts_of(const struct climb *climb) {
    struct bursts bursts = {.count = 1, .shortest_pause = UINT64_MAX};
    for (size_t i = 1; i < climb->count; i++)
        bursts.longest_pause = MAX(bursts.longest_pause, pause_before(climb, i));
    for (size_t i = 1; i < climb->count; i++) {
        if (2 * pause_before(climb, i) < bursts.longest_pause)
            continue;
        bursts.count++;
        bursts.shortest_pause = MIN(bursts.shortest_pause, pause_before(climb, i));
        bursts.last_start = climb->rises[i - 1].at + 1;
    }
    return bursts;
}

// One long pause is no rhythm. Unless a clean-up made it, what came before was something else, such
// as a warm-up.
static struct bursts find_last_climb(const struct trend_point *rises, size_t count, uint64_t end,
                                     uint64_t stay, struct climb *climb) {
    for (;;) {
        gather(rises, count, end, climb);
        struct bursts bursts = bursts_of(climb);
        if (bursts.count != 2 || 4 * bursts.longest_pause <= span_of(climb) ||
            bursts.longest_pause <= CALM_FACTOR * stay)
            return bursts;
        for (; count > 1 && rises->at < bursts.last_start; count--)
            rises++;
    }
}

// The last rise at or before this share of the way from the first to the last.
static size_t rise_at(const struct climb *climb, double share) {
    size_t i = 0;
    while (i + 1 < climb->count &&
           (double)(climb->rises[i + 1].at - climb->rises->at) <= share * (double)span_of(climb))
        i++;
    return i;
}

static double rate_between(const struct climb *climb, double from, double to) {
    return (double)(climb->rises[rise_at(climb, to)].amount -
                    climb->rises[rise_at(climb, from)].amount) /
           (to - from);
}

// The first quarter is left out of the comparison, as it may hold a warm-up too.
static enum trend_shape shape_of(const struct climb *climb, struct bursts bursts,
                                 struct falls falls, bool has_died) {
    double first_rate = rate_between(climb, 0, 0.25);
    double earlier_rate = rate_between(climb, 0.25, 0.625);
    double recent_rate = rate_between(climb, 0.625, 1);
    // A leak that comes at random can have a quiet stretch, but seldom slows twice running.
    bool is_slowing = recent_rate < SLOWING_SHARE * earlier_rate && earlier_rate < first_rate;
    if (recent_rate < SETTLED_SHARE * first_rate &&
        (is_slowing || climb->count - rise_at(climb, 0.25) <= 3 * LEAST_RISES))
        return TREND_STOPPED;
    // A few can come by chance, unless they come evenly; and more, among larger falls.
    bool is_even = bursts.count >= LEAST_RISES &&
                   (double)bursts.shortest_pause >= EVEN_SHARE * (double)bursts.longest_pause;
    if (falls.deepest > climb->rises[climb->count - 1].amount - climb->rises->amount &&
        climb->count <= 3 * LEAST_RISES &&
        !(is_even && bursts.count > LEAST_RISES && bursts.count == climb->count))
        return TREND_FLAT;
    return has_died || (!is_slowing && (climb->count > LEAST_RISES || is_even)) ? TREND_GROWING
                                                                                : TREND_UNCLEAR;
}

// From the end of one burst to the end of another, and on one side of a clean-up.
static void choose_measure(const struct climb *climb, struct bursts bursts, struct trend *trend) {
    size_t first = rise_at(climb, 0.25);
    size_t last = climb->count - 1;
    size_t before_fall = 0;
    while (before_fall < last && climb->rises[before_fall + 1].at < trend->cleanup.at)
        before_fall++;
    if (trend->cleanup.amount && before_fall > first && 2 * before_fall > first + last)
        last = before_fall;
    else if (trend->cleanup.amount && before_fall + 2 < last)
        first = MAX(first, before_fall + 1);
    size_t before_last = last - 1;
    first = MIN(first, before_last);
    if (bursts.count >= LEAST_RISES && bursts.count * bursts.longest_pause > span_of(climb) / 2) {
        while (first && 2 * pause_before(climb, first + 1) < bursts.longest_pause)
            first--;
        while (before_last > first &&
               2 * pause_before(climb, before_last + 1) < bursts.longest_pause)
            before_last--;
    }
    trend->from = climb->rises[first];
    trend->before_to = climb->rises[before_last];
    trend->to = climb->rises[last];
}

static struct trend judge(const struct trend_point *rises, struct falls falls,
                          struct trend_input input) {
    uint64_t stay = MAX(falls.longest_stay, input.brief);
    size_t old = arrlenu(rises);
    while (old && (double)(input.end - rises[old - 1].at) < OLD_FACTOR * (double)stay)
        old--;
    if (old < LEAST_RISES)
        return (struct trend){0};
    struct climb climb;
    struct bursts bursts = find_last_climb(rises, old, input.end, stay, &climb);
    struct trend trend = {.rises = (uint32_t)climb.count,
                          .first = climb.rises[0],
                          .last = climb.rises[climb.count - 1]};
    // One fall that left most in place may be a clean-up, or the first of many.
    bool has_large_fall = span_of(&climb) <= CALM_FACTOR * falls.longest_stay;
    uint64_t kept = trend.last.amount - trend.first.amount;
    if (climb.count < LEAST_RISES ||
        (has_large_fall && (falls.next_longest > input.brief || kept <= falls.deepest ||
                            arrlast(rises).amount <= trend.last.amount + falls.deepest)))
        return (struct trend){0};
    for (size_t i = climb.count / 2; i < climb.count; i++)
        trend.pause = MAX(trend.pause, pause_before(&climb, i));
    // A young rise may be only the last step's own, so it counts if it came in time.
    bool has_young = old < arrlenu(rises);
    uint64_t calm = (has_young ? rises[old].at : input.end) - trend.last.at;
    bool has_stopped =
        calm > CALM_FACTOR * MAX(trend.pause, has_young ? stay : 0) || calm > span_of(&climb);
    trend.shape = has_stopped      ? TREND_STOPPED
                  : has_large_fall ? TREND_UNCLEAR
                                   : shape_of(&climb, bursts, falls, input.has_died);
    if (falls.longest_stay > CALM_FACTOR * MAX(falls.next_longest, input.brief) &&
        falls.fall.at > trend.first.at)
        trend.cleanup = falls.fall;
    choose_measure(&climb, bursts, &trend);
    return trend;
}

struct trend trend_of(struct trend_input input) {
    struct trend_point *rises = lasting_rises(input);
    struct trend trend = {0};
    if (arrlen(rises) >= LEAST_RISES)
        trend = judge(rises, find_falls(input, arrlast(rises).amount), input);
    // Beside the gain of the last climb alone, more of the falls may count.
    if (trend.shape != TREND_FLAT)
        trend = judge(rises, find_falls(input, arrlast(rises).amount - trend.first.amount), input);
    arrfree(rises);
    return trend;
}
