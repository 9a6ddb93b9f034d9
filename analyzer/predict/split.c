#include "analyzer/predict/split.h"

#include "analyzer/base/containers.h"
#include "analyzer/predict/allocator/trials.h"
#include "analyzer/predict/baseline.h"
#include "analyzer/predict/stages.h"

// What crosses a cut is on both sides of it, and so is its gradient.
#define COPIES_AT_A_CUT 2
// Parts are evened out to within this share of a card.
#define EVENNESS 0.005

#define WARN(...) arrput(split->warnings, text_format(&split->texts, __VA_ARGS__))

struct cutter {
    struct stages stages;
    struct schedule schedule;
    struct pool_settings settings;
    uint64_t room;
    uint64_t *bytes; // by block: those of the part in hand
};

// Stages `first` up to, and without, `end`.
struct span {
    uint32_t first;
    uint32_t end;
};

static bool has_stage(const struct cutter *cutter, struct span span, uint32_t stage) {
    if (stage == STAGE_BOTH_ENDS)
        return !span.first || span.end == arrlenu(cutter->stages.all);
    return stage == STAGE_EVERY || (stage >= span.first && stage < span.end);
}

// A stage that works in place passes on what it was given.
static uint64_t bytes_at_cut(const struct cutter *cutter, uint32_t next) {
    const struct stage *stages = cutter->stages.all;
    while (next < arrlenu(stages) && next > 1 && !stages[next - 1].output_bytes)
        next--;
    return next && next < arrlenu(stages) ? stages[next - 1].output_bytes : 0;
}

// Fills in `bytes`, and returns what the part needs besides.
static uint64_t take_part(struct cutter *cutter, struct span span) {
    const struct stages *stages = &cutter->stages;
    for (size_t i = 0; i < arrlenu(stages->blocks); i++)
        cutter->bytes[i] = has_stage(cutter, span, stages->stage_of_block[i])
                               ? stages->blocks[i].requested_bytes
                               : 0;
    uint64_t extra =
        COPIES_AT_A_CUT * (bytes_at_cut(cutter, span.first) + bytes_at_cut(cutter, span.end));
    for (uint32_t i = span.first; i < span.end; i++)
        extra += has_stage(cutter, span, stages->all[i].tied_stage) ? 0 : stages->all[i].tied_bytes;
    return extra;
}

static uint64_t need_of(struct cutter *cutter, struct span span) {
    uint64_t extra = take_part(cutter, span);
    return extra + schedule_peak(&cutter->schedule, cutter->bytes);
}

static bool fits_in_pool(struct cutter *cutter, struct span span) {
    uint64_t extra = take_part(cutter, span);
    return extra < cutter->room &&
           schedule_play(&cutter->schedule, cutter->bytes, cutter->settings, cutter->room - extra)
               .fits;
}

// Each part is the longest that needs no more than `most`, or one stage. A longer part can need
// less than a shorter one, if less crosses its cut.
static struct span *cut(struct cutter *cutter, uint64_t most) {
    struct span *spans = NULL;
    uint32_t count = (uint32_t)arrlenu(cutter->stages.all);
    for (uint32_t first = 0; first < count; first = arrlast(spans).end) {
        arrput(spans, ((struct span){first, first + 1}));
        for (uint32_t end = first + 2; end <= count; end++) {
            uint64_t need = need_of(cutter, (struct span){first, end});
            if (need <= most)
                arrlast(spans).end = end;
            else if (need - COPIES_AT_A_CUT * bytes_at_cut(cutter, end) > most)
                break;
        }
    }
    return spans;
}

static struct span *cut_evenly(struct cutter *cutter, size_t most_parts) {
    uint64_t too_little = 0;
    uint64_t enough = cutter->room;
    while ((double)(enough - too_little) > EVENNESS * (double)cutter->room + 1) {
        uint64_t middle = too_little + (enough - too_little) / 2;
        struct span *spans = cut(cutter, middle);
        *(arrlenu(spans) <= most_parts ? &enough : &too_little) = middle;
        arrfree(spans);
    }
    return cut(cutter, enough);
}

// A part that fits by its blocks may not by the pool's segments; then it takes one card more.
static struct span *choose_cuts(struct cutter *cutter) {
    struct span *spans = cut(cutter, cutter->room);
    for (size_t count = arrlenu(spans); count <= arrlenu(cutter->stages.all); count++) {
        arrfree(spans);
        spans = cut_evenly(cutter, count);
        bool is_settled = true;
        FOR_EACH (span, spans)
            is_settled &= span->end - span->first == 1 || fits_in_pool(cutter, *span);
        if (is_settled)
            break;
    }
    return spans;
}

static struct split_part describe(struct cutter *cutter, const struct summary *run,
                                  struct span span, struct texts *texts) {
    const struct stages *stages = &cutter->stages;
    struct split_part part = {.peak_allocated = (double)need_of(cutter, span),
                              .output_bytes = span.end < arrlenu(stages->all)
                                                  ? (double)bytes_at_cut(cutter, span.end)
                                                  : NAN,
                              .fits = fits_in_pool(cutter, span)};
    for (size_t i = 0; i < arrlenu(stages->blocks); i++)
        if ((stages->blocks[i].role == ROLE_PARAMETER || stages->blocks[i].role == ROLE_FROZEN) &&
            stages->blocks[i].died_tick > arrlast(stages->blocks).born_tick)
            part.parameter_bytes += (double)cutter->bytes[i];
    for (uint32_t i = span.first; i < span.end; i++) {
        const struct layer *layer = stages->all[i].layer;
        arrput(part.layers, layer_path(run, layer, layer == stages->root, texts));
    }
    return part;
}

static void answer(struct cutter *cutter, const struct summary *run, struct split *split) {
    split->model = layer_path(run, cutter->stages.root, true, &split->texts);
    split->fits = true;
    struct span *spans = choose_cuts(cutter);
    FOR_EACH (span, spans) {
        arrput(split->parts, describe(cutter, run, *span, &split->texts));
        split->fits &= arrlast(split->parts).fits;
    }
    arrfree(spans);
    if ((double)cutter->stages.stray_bytes > HEADROOM * (double)split->limit)
        WARN("%s of weights belong to other models, and are counted on the first card.",
             as_bytes((double)cutter->stages.stray_bytes).text);
    if (isnan(split->overhead))
        WARN("The context and modules were not measured, so leave room for them.");
}

static bool cut_run(const struct explained_run *explained, const struct block *history,
                    struct split *split, struct error *error) {
    const struct summary *run = explained->summary;
    struct baseline baseline;
    if (!baseline_of(explained, &baseline, &split->warnings, &split->texts, error))
        return false;
    if (baseline.verdict == VERDICT_OOM)
        return fail(error,
                    "%s ran out of memory, so it does not show what the rest of the model needs. "
                    "Record smaller sizes, and give --sizes and --predict",
                    run->path);
    split->overhead = baseline.overhead;
    split->is_simulated = baseline.is_simulated;
    struct cutter cutter = {.stages = stages_of(run, history),
                            .settings = recorded_settings(run, run->history->device),
                            .room = baseline_room(&baseline, split->limit)};
    bool is_answered =
        (cutter.stages.all ||
         fail(error, "%s names no nn.Module. Record a PyTorch job with analyzer run", run->path)) &&
        (cutter.room ||
         fail(error,
              "--limit leaves no room: each card gives %s to the context, modules and driver",
              as_bytes(fmax(baseline.overhead, 0)).text));
    if (is_answered) {
        cutter.schedule = schedule_of(cutter.stages.blocks);
        cutter.bytes = zeroed_array(arrlenu(cutter.stages.blocks), sizeof *cutter.bytes);
        answer(&cutter, run, split);
    }
    free(cutter.bytes);
    arrfree(cutter.schedule.moves);
    stages_deinit(&cutter.stages);
    return is_answered;
}

bool split_answer(struct fit_question question, struct split *split, struct error *error) {
    *split = (struct split){.limit = question.limit};
    if (!question.sizes)
        return cut_run(question.runs, question.runs->summary->history, split, error);
    struct fit fit;
    question.limit = 0;
    bool is_answered =
        fit_answer(question, &fit, error) &&
        (fit.is_by_blocks || fail(error, "the runs do not make the same blocks, so they cannot be "
                                         "scaled. Record the size itself")) &&
        cut_run(fit.pattern, fit.history, split, error);
    FOR_EACH (warning, fit.warnings) {
        bool is_said = false;
        FOR_EACH (said, split->warnings)
            is_said |= strcmp(*said, *warning) == 0;
        if (!is_said)
            WARN("%s", *warning);
    }
    fit_deinit(&fit);
    return is_answered;
}

void split_deinit(struct split *split) {
    FOR_EACH (part, split->parts)
        arrfree(part->layers);
    arrfree(split->parts);
    arrfree(split->warnings);
    texts_deinit(&split->texts);
}
