#include "analyzer/predict/fit.h"

#include "analyzer/base/containers.h"
#include "analyzer/predict/baseline.h"
#include "analyzer/predict/scaling.h"
#include "analyzer/report/places.h"

// No range is narrower than this to each side: where a block lies changes its size a little.
#define LEAST_ERROR 0.01
// Past these, the curves of the blocks are given up for one of the peaks; and the range is
// remarked.
#define MOST_MODEL_ERROR 0.05
#define WIDE_RANGE 0.2
#define MOST_UNMATCHED_SHARE 0.05
// With no model of the pool, it is taken to waste this much.
#define USUAL_WASTE 0.1
// The search for the largest size stops at this many times the largest run's.
#define FURTHEST 0x1p20

#define WARN(...) arrput(fit->warnings, text_format(&fit->texts, __VA_ARGS__))

struct model {
    struct sized_run *runs;
    size_t pattern;
    struct baseline baseline; // of the pattern
    struct scaling scaling;
    bool is_by_blocks;
    struct scaling_curve of_peaks;
    double error;
    bool has_whole_sizes;
};

static double peak_at(const struct model *model, double size, enum guess guess) {
    return model->is_by_blocks
               ? (double)scaling_play(&model->scaling, size, guess, UINT64_MAX).peak_allocated
               : scaling_curve_at(&model->of_peaks, size, guess);
}

static bool fits_at(const struct model *model, double size, enum guess guess, uint64_t limit) {
    uint64_t room = baseline_room(&model->baseline, limit);
    return model->is_by_blocks ? scaling_play(&model->scaling, size, guess, room).fits
                               : peak_at(model, size, guess) * (1 + USUAL_WASTE) <= (double)room;
}

static double largest_size(const struct model *model, enum guess guess, uint64_t limit) {
    double unit = model->has_whole_sizes ? 1 : model->runs[0].size / 1000;
    double fitting = 0;
    double failing = arrlast(model->runs).size;
    for (; fits_at(model, failing, guess, limit); failing *= 2)
        if ((fitting = failing) > FURTHEST * arrlast(model->runs).size)
            return INFINITY;
    while (failing - fitting > 1.5 * unit) {
        double middle = fitting + unit * round((failing - fitting) / unit / 2);
        *(fits_at(model, middle, guess, limit) ? &fitting : &failing) = middle;
    }
    return fitting;
}

static int by_size(const void *a, const void *b) {
    return ORDER(((const struct sized_run *)a)->size, ((const struct sized_run *)b)->size);
}

static int run_by_size(const void *a, const void *b) {
    return ORDER(((const struct fit_run *)a)->size, ((const struct fit_run *)b)->size);
}

static ptrdiff_t find_odd_run(struct fit_question question, struct fit *fit) {
    struct sized_run *runs = NULL;
    for (size_t i = 0; i < arrlenu(question.sizes); i++)
        arrput(runs, ((struct sized_run){question.sizes[i], question.runs[i].summary}));
    ptrdiff_t odd = scaling_odd_run(runs);
    arrfree(runs);
    if (odd >= 0)
        WARN("%s is left out: it makes other blocks than the rest do, as with another precision or "
             "other code.",
             question.runs[odd].summary->path);
    return odd;
}

// The pattern is the largest run that did not die: the others only say how its blocks grow.
static bool take_runs(struct fit_question question, struct model *model, struct fit *fit,
                      struct error *error) {
    double pattern_size = 0;
    ptrdiff_t odd = find_odd_run(question, fit);
    for (ptrdiff_t i = 0; i < arrlen(question.sizes); i++) {
        if (i == odd)
            continue;
        const struct explained_run *run = &question.runs[i];
        double size = question.sizes[i];
        struct baseline baseline;
        if (!baseline_of(run, &baseline, &fit->warnings, &fit->texts, error))
            return false;
        bool has_died = baseline.verdict == VERDICT_OOM;
        if (has_died)
            WARN("%s ran out of memory, so it shows only part of a step.", run->summary->path);
        if (!has_died && size > pattern_size) {
            pattern_size = size;
            model->baseline = baseline;
            fit->pattern = run;
        }
        model->has_whole_sizes &= size == floor(size);
        fit->is_simulated |= baseline.is_simulated;
        arrput(model->runs, ((struct sized_run){size, run->summary}));
        arrput(fit->runs, ((struct fit_run){text_format(&fit->texts, "%s", run->summary->path),
                                            size, has_died ? NAN : baseline.peak_allocated, NAN}));
    }
    SORT(model->runs, by_size);
    SORT(fit->runs, run_by_size);
    for (size_t i = 0; i < arrlenu(model->runs); i++)
        model->pattern = model->runs[i].size == pattern_size ? i : model->pattern;
    return pattern_size > 0 ||
           fail(error, "every run ran out of memory. Record one at a smaller size");
}

// Tries the curves on the runs themselves. They fail where the size changes how many blocks there
// are.
static void test_curves(struct model *model, struct fit *fit) {
    model->is_by_blocks = true;
    struct point *peaks = NULL;
    FOR_EACH (run, fit->runs) {
        run->modelled = peak_at(model, run->size, GUESS_BEST);
        if (isnan(run->peak_allocated))
            continue;
        if (peaks && run->peak_allocated < (1 - MOST_MODEL_ERROR) * arrlast(peaks).bytes)
            WARN("The run at %g needs less than a smaller one. Are the sizes in the files' order?",
                 run->size);
        model->error = fmax(model->error, fabs(run->modelled / run->peak_allocated - 1));
        arrput(peaks, ((struct point){run->size, run->peak_allocated}));
    }
    if (model->error > MOST_MODEL_ERROR && arrlen(peaks) > 1) {
        WARN("The runs do not make the same blocks: a model of one is %.0f%% off for another. So "
             "this is only a curve through their peaks, and misses any other that takes over.",
             100 * model->error);
        struct point a = arrlast(peaks);
        struct point b = peaks[arrlen(peaks) - 2];
        double slope = (a.bytes - b.bytes) / (a.size - b.size);
        double bend = (a.bytes - b.bytes) / (a.size * a.size - b.size * b.size);
        struct curve line = {a.bytes - slope * a.size, slope, 0, 1, 0};
        struct curve square = {a.bytes - bend * a.size * a.size, bend, 0, 2, 0};
        bool is_bent = arrlen(peaks) > 2 &&
                       fabs(square.constant + bend * peaks->size * peaks->size - peaks->bytes) <
                           fabs(line.constant + slope * peaks->size - peaks->bytes);
        model->of_peaks = (struct scaling_curve){{is_bent ? square : line, line, square}};
        model->is_by_blocks = false;
        model->error = MOST_MODEL_ERROR;
    }
    arrfree(peaks);
}

static void describe_peak(const struct model *model, struct fit *fit) {
    const struct scaling *scaling = &model->scaling;
    const struct summary *run = model->runs[model->pattern].summary;
    struct demand demand = scaling_play(scaling, fit->size, GUESS_BEST, UINT64_MAX);
    fit->peak_reserved = (double)demand.peak_reserved;
    struct contribution *parts = NULL;
    double unmatched = 0;
    for (uint32_t i = 0; i < arrlenu(scaling->schedule.blocks); i++) {
        const struct block *block = &scaling->schedule.blocks[i];
        uint64_t bytes = scaling_bytes(scaling, i, fit->size, GUESS_BEST);
        arrput(fit->history, *block);
        arrlast(fit->history).bytes = arrlast(fit->history).requested_bytes = bytes;
        if (block->born_tick > demand.peak_tick || block->died_tick <= demand.peak_tick)
            continue;
        fit->bytes_by_power[scaling->curves[scaling->curve_of_block[i]].candidates[0].power] +=
            (double)bytes;
        unmatched += scaling->is_matched[scaling->curve_of_block[i]] ? 0 : (double)bytes;
        arrput(parts,
               ((struct contribution){&run->sites[block->site], (int64_t)bytes, {NAN, NAN}}));
    }
    fit->shares = shares_of(run, parts, false, &fit->texts);
    arrfree(parts);
    if (unmatched > MOST_UNMATCHED_SHARE * fit->peak_allocated)
        WARN("%.0f%% of this peak is in blocks that only one run has, so their growth is a guess.",
             100 * unmatched / fit->peak_allocated);
}

static void answer(const struct model *model, struct fit_question question, struct fit *fit) {
    double largest_run = arrlast(model->runs).size;
    if (question.limit) {
        fit->largest_size = largest_size(model, GUESS_BEST, question.limit);
        fit->largest_low = fmin(fit->largest_size, largest_size(model, GUESS_HIGH, question.limit));
        fit->largest_high = fmax(
            fit->largest_size,
            largest_size(model, GUESS_LOW, (uint64_t)((double)question.limit / (1 - HEADROOM))));
        if (isnan(fit->overhead))
            WARN("The context and modules were not measured, so leave room for them.");
    }
    bool has_largest = fit->largest_size > 0 && isfinite(fit->largest_size);
    fit->size = !isnan(question.size) ? question.size
                : has_largest         ? fit->largest_size
                                      : 2 * largest_run;
    fit->fits = question.limit && fits_at(model, fit->size, GUESS_BEST, question.limit);
    fit->peak_allocated = peak_at(model, fit->size, GUESS_BEST);
    double error = fmax(model->error, LEAST_ERROR);
    fit->peak_low = (1 - error) * fmin(fit->peak_allocated, peak_at(model, fit->size, GUESS_LOW));
    fit->peak_high = (1 + error) * fmax(fit->peak_allocated, peak_at(model, fit->size, GUESS_HIGH));
    if (model->is_by_blocks)
        describe_peak(model, fit);
    if (peak_at(model, 2 * largest_run, GUESS_BEST) <= peak_at(model, largest_run, GUESS_BEST))
        WARN("The peak does not depend on the size in these runs. Did each get its own?");
    else if (fit->peak_high - fit->peak_low > WIDE_RANGE * fit->peak_allocated)
        WARN("These runs cannot support a close answer. Add one nearer to %g.", fit->size);
}

bool fit_answer(struct fit_question question, struct fit *fit, struct error *error) {
    *fit = (struct fit){.peak_reserved = NAN,
                        .limit = question.limit,
                        .largest_size = NAN,
                        .largest_low = NAN,
                        .largest_high = NAN};
    struct model model = {.has_whole_sizes = true};
    bool is_taken = take_runs(question, &model, fit, error) && model.runs;
    if (is_taken) {
        model.scaling = scaling_of(model.runs, model.pattern);
        test_curves(&model, fit);
        fit->overhead = model.baseline.overhead;
        fit->is_by_blocks = model.is_by_blocks;
        answer(&model, question, fit);
    }
    scaling_deinit(&model.scaling);
    arrfree(model.runs);
    return is_taken;
}

void fit_deinit(struct fit *fit) {
    arrfree(fit->history);
    arrfree(fit->shares);
    arrfree(fit->runs);
    arrfree(fit->warnings);
    texts_deinit(&fit->texts);
}
