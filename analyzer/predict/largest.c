#include "analyzer/predict/largest.h"

#include <math.h>

#include "analyzer/base/containers.h"

// Until a value is known not to fit, each is at most this many times the last.
#define MOST_GROWTH 16
// A small batch may hide under the optimizer's peak, but not one that is so many times larger.
#define FLAT_SPAN 4096

void search_deinit(struct search *search) {
    arrfree(search->tries);
    texts_deinit(&search->texts);
}

// The answer is from `fitting`, and below `failing`.
struct bracket {
    int64_t fitting;
    int64_t failing;
};

static struct bracket bracket_after(const struct search *search, ptrdiff_t count) {
    struct bracket bracket = {0, search->high + 1};
    // Of two that were run together, the second may say nothing new.
    for (const struct search_try *each = search->tries; count-- > 0; each++)
        if (each->value > bracket.fitting && each->value < bracket.failing)
            *(each->fits ? &bracket.fitting : &bracket.failing) = each->value;
    return bracket;
}

int64_t search_largest(const struct search *search) {
    return bracket_after(search, arrlen(search->tries)).fitting;
}

enum search_outcome search_outcome(const struct search *search) {
    if (!search->tries)
        return SEARCH_UNFINISHED;
    struct bracket bracket = bracket_after(search, arrlen(search->tries));
    struct search_try first = search->tries[0];
    struct search_try last = arrlast(search->tries);
    bool is_far = last.value >= FLAT_SPAN * first.value || last.value == search->high;
    if (!first.fits)
        return SEARCH_NONE_FITS;
    if (last.fits && last.value > first.value && is_far &&
        last.peak_allocated <= first.peak_allocated)
        return SEARCH_FLAT;
    return bracket.failing == bracket.fitting + 1 ? SEARCH_FOUND : SEARCH_UNFINISHED;
}

static double excess(const struct search *search, const struct search_try *result) {
    return (double)((result->least ?: result->total) - search->offered);
}

// The try that came nearest to the card's size; of those with another peak, if `other` is given.
static const struct search_try *nearest(const struct search *search,
                                        const struct search_try *other) {
    const struct search_try *best = NULL;
    FOR_EACH (each, search->tries)
        if ((!other || each->peak_allocated != other->peak_allocated) &&
            (!best || fabs(excess(search, each)) <= fabs(excess(search, best))))
            best = each;
    return best;
}

// The slope is that of the tensors, since the allocator's cache comes and goes between neighbours.
static double aim(const struct search *search) {
    const struct search_try *first = nearest(search, NULL);
    const struct search_try *second = nearest(search, first);
    if (!first || !second)
        return INFINITY;
    double slope = (double)(second->peak_allocated - first->peak_allocated) /
                   (double)(second->value - first->value);
    return slope > 0 ? (double)first->value - excess(search, first) / slope : INFINITY;
}

int64_t search_next(const struct search *search) {
    ptrdiff_t count = arrlen(search->tries);
    if (!count)
        return search->low;
    if (search_outcome(search) != SEARCH_UNFINISHED)
        return 0;
    struct bracket now = bracket_after(search, count);
    struct bracket before = bracket_after(search, MAX(count - 3, 0));
    double lowest = (double)now.fitting + 1;
    double value = floor(aim(search));
    if (now.failing > search->high) {
        // An allocator's rounding makes steps, on which a line would creep.
        lowest = 2 * before.fitting > now.fitting ? 2 * (double)now.fitting : lowest;
        value = fmin(value, MOST_GROWTH * (double)now.fitting);
    } else if (value > (double)now.failing ||
               2 * (now.failing - now.fitting) > before.failing - before.fitting) {
        value = floor((double)(now.fitting + now.failing) / 2);
    }
    return (int64_t)fmin(fmax(value, lowest), (double)now.failing - 1);
}

int64_t search_beside(const struct search *search, int64_t next) {
    struct bracket now = bracket_after(search, arrlen(search->tries));
    double aimed = aim(search);
    int64_t value =
        now.failing > search->high && aimed >= (double)next + 1
            ? (int64_t)fmin(fmin(aimed, (double)search->high), MOST_GROWTH * (double)next)
            : next + 1;
    return search->tries && value > next && value < now.failing ? value : 0;
}
