#include "analyzer/cli/simulate/changes.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/program_name.h"
#include "analyzer/cli/simulate/offers.h"
#include "analyzer/output/render.h"

#define MOST_RUNS 24
// A change that saves less than this share of the peak does nothing.
#define LEAST_SAVING 0.01
// More launches are a cost from this ratio on.
#define MORE_LAUNCHES 1.05

#define TEXT(...) text_format(&trying->report->texts, __VA_ARGS__)

// The job with some changes. Its parent has all but the last.
struct variant {
    const struct variant *parent;
    const struct offer *offer;
    yajl_val answer; // NULL if it has no verdict, or its change does nothing
    const char *keys;
    uint64_t ranks;
    struct change_advice advice;
};

struct trying {
    struct report *report;
    struct runner *runner;
    FILE *progress;
    struct offer *offers;
    struct variant variants[MOST_RUNS + 1]; // the first is the job as it is
    size_t count;
    size_t shown;
    const struct variant *fitting;
};

// At least, since the allocator loses some between its blocks.
static double lacking_in(yajl_val answer) {
    if (answer_figure(answer, "serving", "lacking") > 0)
        return (double)answer_figure(answer, "serving", "lacking");
    int64_t peak = answer_figure(answer, "need", "peak_allocated");
    int64_t reserved = answer_figure(answer, "need", "peak_reserved");
    int64_t overhead = reserved == peak ? 0 : answer_figure(answer, "need", "total") - reserved;
    return (double)(peak + overhead - answer_figure(answer, "simulation", "offered"));
}

// A server's peak is whatever the card has, so there it is what is lacking that must fall.
static bool is_a_saving(yajl_val answer, yajl_val before) {
    double peak = (double)answer_figure(before, "need", "peak_allocated");
    double saved = json_get(before, "serving")
                       ? lacking_in(before) - lacking_in(answer)
                       : peak - (double)answer_figure(answer, "need", "peak_allocated");
    return saved >= LEAST_SAVING * peak;
}

static bool has_change(const struct variant *variant, const struct offer *offer) {
    for (; variant->offer; variant = variant->parent)
        if (is_same_change(variant->offer, offer))
            return true;
    return false;
}

// The last run of this change on top of that variant; or of this very offer.
static const struct variant *earlier_run(const struct trying *trying, const struct variant *base,
                                         const struct offer *offer, bool is_exact) {
    for (size_t i = trying->count; i-- > 1;) {
        const struct variant *each = &trying->variants[i];
        if (each->parent == base &&
            (is_exact ? each->offer == offer : is_same_change(each->offer, offer)))
            return each;
    }
    return NULL;
}

// Where a milder degree of it has been run, that run says more than the base does.
static bool is_promising(const struct trying *trying, const struct variant *base,
                         const struct offer *offer) {
    const struct variant *milder = earlier_run(trying, base, offer, false);
    if (offer->missing || has_change(base, offer) ||
        (milder && (!milder->answer || milder->offer >= offer)))
        return false;
    double share = milder ? 1 - (1 - offer->share) / (1 - milder->offer->share) : offer->share;
    double bytes = (double)offer_acts_on(offer, (milder ?: base)->answer);
    return bytes > 0 && share * bytes >= lacking_in((milder ?: base)->answer);
}

// What the job's Python said as it made the changes; NULL if it did not make the last.
static const char *words_of(struct trying *trying, const struct variant *variant, yajl_val answer) {
    yajl_val notes = json_get(json_get(answer, "simulation"), "applied");
    const char *words = NULL;
    bool has_last = false;
    for (size_t i = 0; i < json_length(notes); i++) {
        const char *note = YAJL_GET_STRING(json_item(notes, i)) ?: "";
        size_t key_size = strcspn(note, " ");
        has_last |=
            key_size == strlen(variant->offer->key) && starts_with(note, variant->offer->key);
        words = TEXT("%s%s%s", words ?: "", words ? ". Also " : "",
                     note + key_size + (note[key_size] != 0));
    }
    return has_last ? words : NULL;
}

static double launches_per_step(yajl_val answer) {
    const char *source = YAJL_GET_STRING(json_get(answer, "step_source")) ?: "";
    return strcmp(source, "optimizer") == 0 ? (double)answer_figure(answer, "events", "kernels") /
                                                  (double)answer_figure(answer, NULL, "steps")
                                            : NAN;
}

static const char *cost_of(struct trying *trying, const struct variant *variant) {
    double ratio = launches_per_step(variant->answer) / launches_per_step(trying->variants->answer);
    const char *cost = ratio >= MORE_LAUNCHES && isfinite(ratio)
                           ? TEXT("A step launches %.1f times as many kernels.", ratio)
                           : NULL;
    for (const struct variant *each = variant; each->offer; each = each->parent)
        if (each->offer->cost && !strstr(cost ?: "", each->offer->cost))
            cost = TEXT("%s%s%s", each->offer->cost, cost ? " " : "", cost ?: "");
    return cost;
}

static void take_result(struct trying *trying, struct variant *variant, struct try *try) {
    const struct variant *first = variant;
    while (first->parent->offer)
        first = first->parent;
    const char *words = try_has_verdict(try) ? words_of(trying, variant, try->answer) : NULL;
    bool fits = try->status == EXIT_DONE;
    int64_t peak = answer_figure(try->answer, "need", "peak_allocated");
    variant->advice = unmeasured_change(TEXT("%s", first->offer->change), words,
                                        offer_acts_on(first->offer, trying->variants->answer));
    if (!try_has_verdict(try))
        variant->advice.untried = trying->runner->is_interrupted ? "the run was interrupted"
                                                                 : "the job gave no answer with it";
    if (!words || (!fits && !is_a_saving(try->answer, variant->parent->answer)))
        return;
    variant->answer = try->answer;
    try->answer = NULL;
    variant->advice.phase = first->offer->is_for_evaluation ? "evaluation" : NULL;
    variant->advice.peak_allocated = peak;
    variant->advice.total = answer_figure(variant->answer, "need", "total");
    variant->advice.fits = fits;
    variant->advice.cost = cost_of(trying, variant);
    if (json_get(variant->answer, "serving"))
        variant->advice.outcome =
            TEXT("%s", YAJL_GET_STRING(json_get(variant->answer, "summary")) ?: "");
    if (trying->progress)
        render_try_text(&variant->advice, !trying->shown++, trying->progress);
    if (fits && (!trying->fitting || variant->offer < trying->fitting->offer))
        trying->fitting = variant;
}

static void run(struct trying *trying, const struct variant *base, const struct offer **offers) {
    struct variant *variants = &trying->variants[trying->count];
    struct try *tries = NULL;
    FOR_EACH (offer, offers) {
        struct variant *variant = &trying->variants[trying->count++];
        *variant = (struct variant){
            .parent = base,
            .offer = *offer,
            .ranks = (*offer)->ranks ?: base->ranks,
            .keys = TEXT("%s%s%s", base->keys, *base->keys ? "," : "", (*offer)->key)};
        arrput(tries, ((struct try){.changes = variant->keys, .ranks = variant->ranks}));
        if (meter_is_wanted())
            fprintf(stderr, "%s: trying %s; Ctrl-C stops\n", program_name(), variant->keys);
    }
    tries_run(trying->runner, tries, arrlenu(tries));
    for (size_t i = 0; i < arrlenu(tries); i++) {
        take_result(trying, &variants[i], &tries[i]);
        try_deinit(&tries[i]);
    }
    arrfree(tries);
}

static bool goes_on(const struct trying *trying) {
    return !trying->runner->is_interrupted && trying->count < COUNT_OF(trying->variants);
}

// Until one fits, and none that is less trouble is left.
static void try_each(struct trying *trying, const struct variant *base, int trouble) {
    while (goes_on(trying)) {
        size_t room =
            MIN(tries_at_once(trying->runner), COUNT_OF(trying->variants) - trying->count);
        const struct offer **chosen = NULL;
        FOR_EACH (offer, trying->offers)
            if (offer->trouble == trouble && arrlenu(chosen) < room &&
                is_promising(trying, base, offer) &&
                !(trying->fitting && trying->fitting->offer <= offer) &&
                !(chosen && is_same_change(arrlast(chosen), offer)))
                arrput(chosen, offer);
        if (!chosen)
            return;
        run(trying, base, chosen);
        arrfree(chosen);
    }
}

// The first change that helps, in its strongest degree, to build on; or NULL.
static const struct variant *next_base(struct trying *trying, const struct variant *base,
                                       int trouble) {
    FOR_EACH (offer, trying->offers) {
        bool is_strongest = offer == &arrlast(trying->offers) || !is_same_change(offer, offer + 1);
        double most = offer->share * (double)offer_acts_on(offer, base->answer);
        const struct variant *any = earlier_run(trying, base, offer, false);
        if (offer->trouble != trouble || offer->missing || !is_strongest ||
            has_change(base, offer) || most < 10 * LEAST_SAVING * lacking_in(base->answer) ||
            most <= 0 || (any && !any->answer))
            continue;
        if (!earlier_run(trying, base, offer, true) && goes_on(trying)) {
            const struct offer **chosen = NULL;
            arrput(chosen, offer);
            run(trying, base, chosen);
            arrfree(chosen);
        }
        const struct variant *variant = earlier_run(trying, base, offer, true);
        if (variant && variant->answer)
            return variant;
    }
    return NULL;
}

// Whether all of them together might do.
static bool is_within_reach(const struct trying *trying, const struct variant *base, int trouble) {
    double most = 0;
    FOR_EACH (offer, trying->offers)
        if (offer->trouble == trouble && !offer->missing && !has_change(base, offer) &&
            (offer == &arrlast(trying->offers) || !is_same_change(offer, offer + 1)))
            most += offer->share * (double)offer_acts_on(offer, base->answer);
    return most >= lacking_in(base->answer);
}

static void explore(struct trying *trying) {
    const struct variant *base = trying->variants;
    for (int trouble = 0; trouble < TROUBLE_LIMIT && !trying->fitting; trouble++) {
        try_each(trying, trying->variants, trouble);
        for (const struct variant *next = base; next && !trying->fitting;) {
            try_each(trying, base = next, trouble);
            next = trying->fitting || (!trouble && !is_within_reach(trying, base, trouble))
                       ? NULL
                       : next_base(trying, base, trouble);
        }
        // Changes that cost little were passed over while they could not have been enough.
        for (int less = 0; less < trouble; less++) {
            for (const struct variant *next = base;
                 next && !trying->fitting && base != trying->variants;) {
                try_each(trying, base = next, less);
                next = trying->fitting || !is_within_reach(trying, base, less)
                           ? NULL
                           : next_base(trying, base, less);
            }
        }
    }
}

static int best_first(const void *left, const void *right) {
    const struct change_advice *a = left;
    const struct change_advice *b = right;
    return ORDER(b->fits, a->fits) ?: ORDER(a->total, b->total);
}

// False if it was run, or turned out to do nothing.
static bool is_left(struct trying *trying, struct change_advice *change) {
    FOR_EACH (offer, trying->offers) {
        if (!offer_is_for(offer, change->change, change->phase))
            continue;
        const struct variant *variant = earlier_run(trying, trying->variants, offer, false);
        if (variant && !variant->advice.untried)
            return false;
        change->untried = variant          ? variant->advice.untried
                          : offer->missing ? TEXT("%s is not installed", offer->missing)
                                           : change->untried;
    }
    return true;
}

static void put_in_report(struct trying *trying) {
    struct change_advice *changes = NULL;
    for (const struct variant *each = trying->variants + 1; each < trying->variants + trying->count;
         each++)
        if (each->answer && each != trying->fitting)
            arrput(changes, each->advice);
    SORT(changes, best_first);
    if (trying->fitting)
        arrins(changes, 0, trying->fitting->advice);
    FOR_EACH (change, trying->report->changes) {
        ptrdiff_t at = change->fits == 1 && !trying->fitting && change == trying->report->changes
                           ? 0
                           : arrlen(changes);
        if (is_left(trying, change))
            arrins(changes, at, *change);
    }
    arrfree(trying->report->changes);
    trying->report->changes = changes;
}

void changes_try(struct report *report, const struct simulation *simulation, struct runner *runner,
                 FILE *progress) {
    struct trying trying = {.report = report,
                            .runner = runner,
                            .progress = progress,
                            .count = 1,
                            .offers = offers_read(&simulation->notes, &report->texts)};
    // Freeing what is not needed costs nothing, so where that is enough nothing else is tried.
    const struct change_advice *first = report->changes;
    for (ptrdiff_t i = arrlen(trying.offers);
         first && first->fits == 1 && strcmp(first->change, "release") == 0 && i-- > 0;)
        if (strcmp(trying.offers[i].change, "release") != 0)
            arrdel(trying.offers, i);
    trying.variants[0] =
        (struct variant){.answer = simulation_value(report, simulation), .keys = ""};
    explore(&trying);
    put_in_report(&trying);
    for (size_t i = 0; i < trying.count; i++)
        yajl_tree_free(trying.variants[i].answer);
    arrfree(trying.offers);
}
