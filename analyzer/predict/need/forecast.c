#include "analyzer/predict/need/forecast.h"

#include "analyzer/predict/allocator/trials.h"
#include "analyzer/predict/baseline.h"
#include "analyzer/predict/demand.h"
#include "analyzer/predict/need/anatomy.h"
#include "analyzer/predict/need/completion.h"

// A change must save this share of the peak to be named, unless it makes the job fit.
#define LEAST_SAVING 0.05
// With no whole step to go by, the rest of one is known no better than this.
#define FIRST_STEP_HEADROOM 0.05
#define MOST_PARTS 16
#define ROOM_PRECISION 500

struct trying {
    const struct forecast *forecast;
    const uint8_t *growth;
};

static struct demand play(const struct block *blocks, struct pool_settings settings,
                          uint64_t room) {
    struct schedule schedule = schedule_of(blocks);
    AUTO_FREE uint64_t *bytes = zeroed_array(arrlenu(blocks), sizeof *bytes);
    for (size_t i = 0; i < arrlenu(blocks); i++)
        bytes[i] = blocks[i].born_tick < blocks[i].died_tick ? blocks[i].requested_bytes : 0;
    struct demand demand = schedule_play(&schedule, bytes, settings, UINT64_MAX);
    demand.fits =
        !room || demand.peak_reserved <= room ||
        (demand.peak_allocated <= room && schedule_play(&schedule, bytes, settings, room).fits);
    arrfree(schedule.moves);
    return demand;
}

static double headroom(const struct forecast *forecast) {
    const struct step_model *model = &forecast->model;
    if (forecast->fits)
        return 0;
    return !model->has_died || (arrlen(model->passes) > 1 && !model->is_first_update)
               ? HEADROOM
               : FIRST_STEP_HEADROOM;
}

static struct outcome_of_edits try_edits(struct trying trying, struct outcome_of_edits outcome) {
    const struct step_model *model = &trying.forecast->model;
    struct pool_settings settings = recorded_settings(model->run, model->device);
    struct block *blocks = model->blocks;
    UNSHARE(blocks);
    uint64_t floor = 0;
    bool is_changed = false;
    for (const struct edit *edit = outcome.edits; edit < outcome.edits + outcome.count; edit++) {
        edit_apply(*edit, model, trying.growth, &blocks);
        is_changed |= edit->kind == EDIT_ALLOCATOR && !settings.is_expandable;
        settings.is_expandable |= edit->kind == EDIT_ALLOCATOR;
        // The largest of the earlier steps may be older than the model's.
        floor = edit->kind == EDIT_MAX_LENGTH && outcome.count == 1 ? model->earlier_peak : floor;
    }
    is_changed |= arrlen(blocks) != arrlen(model->blocks) ||
                  memcmp(blocks, model->blocks, arrlenu(blocks) * sizeof *blocks) != 0;
    uint64_t room = (uint64_t)((double)trying.forecast->room * (1 - headroom(trying.forecast)));
    struct demand demand =
        is_changed ? play(blocks, settings, room) : (struct demand){.peak_allocated = UINT64_MAX};
    outcome.peak_allocated = MAX(demand.peak_allocated, floor);
    outcome.fits = demand.fits;
    arrfree(blocks);
    return outcome;
}

// A batch, a sample or a model is divided by the least power of two that will do.
static struct outcome_of_edits try_one_more(struct trying trying, struct outcome_of_edits before,
                                            enum edit_kind kind) {
    struct outcome_of_edits outcome = before;
    struct edit *edit = &outcome.edits[outcome.count++];
    *edit = (struct edit){kind, 2};
    struct outcome_of_edits halved = outcome = try_edits(trying, outcome);
    bool has_parts = kind == EDIT_BATCH || kind == EDIT_INPUT_SIZE || kind == EDIT_SHARD;
    uint64_t samples = kind == EDIT_BATCH ? batch_size(&trying.forecast->model) : 0;
    while (!outcome.fits && has_parts && edit->parts < MAX(MOST_PARTS, MIN(samples, UINT16_MAX))) {
        edit->parts *= 2;
        outcome = try_edits(trying, outcome);
    }
    if (!outcome.fits)
        return halved;
    // A rough estimate may be half of the truth, and a smaller batch costs little.
    if (kind == EDIT_BATCH && forecast_is_rough(trying.forecast)) {
        struct outcome_of_edits safer = outcome;
        safer.edits[safer.count - 1].parts *= 2;
        safer = try_edits(trying, safer);
        return safer.fits && safer.peak_allocated < outcome.peak_allocated ? safer : outcome;
    }
    return outcome;
}

static bool helps(struct outcome_of_edits after, struct outcome_of_edits before) {
    return (after.fits && !before.fits) ||
           (double)after.peak_allocated <= (1 - LEAST_SAVING) * (double)before.peak_allocated;
}

// Of changes that cost no accuracy and no more cards, each that helps is added until the job fits.
static struct outcome_of_edits combine(struct trying trying, struct outcome_of_edits outcome) {
    static const enum edit_kind ORDER_OF_TRYING[] = {
        EDIT_RELEASE_GROWTH, EDIT_NO_GRAD, EDIT_RELEASE,         EDIT_OPTIMIZER, EDIT_CHUNKED_LOSS,
        EDIT_CHECKPOINTING,  EDIT_BATCH,   EDIT_8_BIT_OPTIMIZER, EDIT_ALLOCATOR};
    for (size_t i = 0;
         i < COUNT_OF(ORDER_OF_TRYING) && !outcome.fits && outcome.count < MAX_EDITS_TOGETHER;
         i++) {
        struct outcome_of_edits more = try_one_more(trying, outcome, ORDER_OF_TRYING[i]);
        outcome = helps(more, outcome) ? more : outcome;
    }
    return outcome;
}

static int best_first(const void *left, const void *right) {
    const struct outcome_of_edits *a = left;
    const struct outcome_of_edits *b = right;
    return ORDER(b->fits, a->fits)
               ?: a->fits ? ORDER(a->edits[a->count - 1].kind, b->edits[b->count - 1].kind)
                                ?: ORDER(a->count, b->count)
                          : ORDER(a->peak_allocated, b->peak_allocated);
}

bool forecast_is_mostly_logits(const struct forecast *forecast) {
    const struct outcome_of_edits *chunked = forecast_outcome(forecast, EDIT_CHUNKED_LOSS);
    return chunked && 3 * chunked->peak_allocated < 2 * forecast->likely;
}

bool forecast_is_rough(const struct forecast *forecast) {
    return (double)forecast->model.guessed_bytes > FIRST_STEP_HEADROOM * (double)forecast->likely;
}

// A loss in chunks needs new code, or a library that knows the model. Unless the logits are the
// trouble, a setting that fits comes before it.
static void defer_chunked_loss(struct forecast *forecast) {
    if (forecast_is_mostly_logits(forecast))
        return;
    for (ptrdiff_t i = 1; i < arrlen(forecast->outcomes); i++) {
        struct outcome_of_edits before = forecast->outcomes[i - 1];
        struct outcome_of_edits after = forecast->outcomes[i];
        if (before.edits->kind == EDIT_CHUNKED_LOSS && after.fits && after.count == 1 &&
            after.edits->kind <= EDIT_BATCH) {
            forecast->outcomes[i - 1] = after;
            forecast->outcomes[i] = before;
        }
    }
}

// Only a smaller batch saves in step with all that is guessed, and has a margin for the guess.
static void prefer_smaller_batch(struct forecast *forecast) {
    const struct outcome_of_edits *batch = forecast_outcome(forecast, EDIT_BATCH);
    if (!batch || !batch->fits)
        return;
    struct outcome_of_edits *outcomes = forecast->outcomes;
    struct outcome_of_edits moved = *batch;
    ptrdiff_t i = batch - outcomes;
    for (; i > 0 && outcomes[i - 1].edits->kind >= EDIT_CHUNKED_LOSS; i--)
        outcomes[i] = outcomes[i - 1];
    outcomes[i] = moved;
}

static void find_outcomes(struct forecast *forecast, const uint8_t *growth) {
    struct trying trying = {forecast, growth};
    struct outcome_of_edits unchanged = {.peak_allocated = forecast->likely,
                                         .fits = forecast->fits};
    bool has_easy_fit = unchanged.fits;
    for (enum edit_kind kind = 0; kind < EDIT_LIMIT; kind++) {
        struct outcome_of_edits outcome = try_one_more(trying, unchanged, kind);
        bool saves = outcome.peak_allocated < forecast->likely - forecast->likely / 100;
        if (helps(outcome, unchanged) && (saves || kind == EDIT_ALLOCATOR))
            arrput(forecast->outcomes, outcome);
        // Any other change would only put the failure off.
        if (kind == EDIT_RELEASE_GROWTH && outcome.fits &&
            (double)outcome.peak_allocated <= (1 - LEAST_SAVING) * (double)forecast->likely)
            return;
        has_easy_fit |=
            outcome.fits && kind < EDIT_8_BIT_OPTIMIZER && (saves || kind == EDIT_ALLOCATOR);
    }
    struct outcome_of_edits together = has_easy_fit ? unchanged : combine(trying, unchanged);
    const struct outcome_of_edits *last =
        together.count ? forecast_outcome(forecast, together.edits[together.count - 1].kind) : NULL;
    if (together.fits && together.count > 1 && !(last && last->fits))
        arrput(forecast->outcomes, together);
    SORT(forecast->outcomes, best_first);
    defer_chunked_loss(forecast);
    if (forecast_is_rough(forecast))
        prefer_smaller_batch(forecast);
}

static uint64_t least_room(const struct step_model *model) {
    const struct device_history *history = &model->run->devices[model->device];
    uint64_t enough = history->peak_reserved;
    for (uint64_t too_little = history->peak_allocated;
         enough > too_little + MAX(too_little / ROOM_PRECISION, PAGE_BYTES);) {
        uint64_t room = (enough + too_little) / 2;
        if (play(model->blocks, recorded_settings(model->run, model->device), room).fits)
            enough = room;
        else
            too_little = room;
    }
    return enough;
}

struct forecast forecast_make(const struct summary *run, uint32_t device, uint64_t room,
                              const uint8_t *growth) {
    struct forecast forecast = {.room = room};
    struct step_model *model = &forecast.model;
    if (!step_model_make(run, device, model))
        return forecast;
    forecast.open_graph = open_graph_of(model);
    if (forecast.open_graph.bytes) {
        step_model_deinit(model);
        return forecast;
    }
    forecast.least = model->has_died ? step_model_complete(model) : 0;
    struct demand demand = play(model->blocks, recorded_settings(run, device), 0);
    forecast.likely = MAX(demand.peak_allocated, forecast.least);
    FOR_EACH (block, model->blocks)
        forecast.parts[block->role] += is_alive_at(block, demand.peak_tick) ? block->bytes : 0;
    // Only a simulated card gives a job more than it has.
    bool is_simulated = trace_run_value(run->trace, RUN_SIMULATED);
    bool is_over = is_simulated && room && run->devices[device].peak_reserved > room;
    if (is_over || run->contents.is_simulation)
        forecast.least_room = least_room(model);
    forecast.fits = !model->has_died && (!is_over || forecast.least_room <= room);
    find_outcomes(&forecast, growth);
    return forecast;
}

void forecast_deinit(struct forecast *forecast) {
    step_model_deinit(&forecast->model);
    arrfree(forecast->outcomes);
}

const struct outcome_of_edits *forecast_outcome(const struct forecast *forecast,
                                                enum edit_kind kind) {
    FOR_EACH (outcome, forecast->outcomes)
        if (outcome->count == 1 && outcome->edits->kind == kind)
            return outcome;
    return NULL;
}
