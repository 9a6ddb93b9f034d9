#include "analyzer/diagnose/advice/changes.h"

#include "analyzer/diagnose/advice/change_words.h"
#include "analyzer/diagnose/advice/targets.h"
#include "analyzer/diagnose/evidence/job_facts.h"

// Of all that is alive: a change is named from the one share on, and is promising from the other.
#define LEAST_SHARE 0.03
#define PROMISING_SHARE 0.25

#define X(NAME, word) word,
static const char *const NAMES[] = {CHANGES(X)};
#undef X

static bool updates_all_at_once(const struct summary *run) {
    FOR_EACH (optimizer, run->optimizers)
        if (!(optimizer->traits & (TRAIT_FUSED | TRAIT_NO_FOREACH)))
            return true;
    return false;
}

// Under Trainer its setting counts, since some trainers put several rows in for a sample.
static int64_t batch_size(const struct evidence *evidence) {
    uint64_t setting =
        setting_of(evidence->run, evidence->pass.is_training ? "per_device_train_batch_size"
                                                             : "per_device_eval_batch_size");
    return setting && !is_batch_size_overridden(evidence->run) ? (int64_t)setting
                                                               : rows_of_input(evidence);
}

static void find_bytes(const struct evidence *evidence, uint64_t bytes[CHANGE_LIMIT]) {
    struct targets targets = targets_of(evidence);
    const uint64_t *of = targets.bytes;
    const struct pass_facts *pass = &evidence->pass;
    const struct need *need = &evidence->facts->need;
    uint32_t traits = evidence->live.call ? evidence->live.call->key.traits : 0;
    enum library library = library_of(evidence->run);
    bool is_hugging_face = library == LIBRARY_TRANSFORMERS || library == LIBRARY_TRAINER;
    bool has_model = evidence->live.call || pass->forward_bytes;
    bool trains = pass->is_training;
    uint64_t updating = of[TARGET_GRADIENTS] + of[TARGET_STATE] + of[TARGET_UPDATE];
    uint64_t wasted = (uint64_t)MAX(evidence->facts->has_oom
                                        ? evidence->facts->oom.cached
                                        : need->least - need->overhead - need->peak_allocated,
                                    0);
    bool is_float32 = 2 * of[TARGET_WEIGHTS_FLOAT32] > of[TARGET_WEIGHTS];

    bytes[CHANGE_KV_CACHE] = of[TARGET_KV_CACHE];
    bytes[CHANGE_NO_GRAD] = pass->has_unused_graph * MAX(pass->forward_bytes, pass->bytes);
    // More rows from another line, such as an evaluation's, are that line's own batch size.
    bool is_odd_one = pass->outsize > 0 &&
                      (!pass->has_more_rows ||
                       (trains && pass->largest_before && evidence->live.call &&
                        pass->largest_before->key.caller == evidence->live.call->key.caller));
    bytes[CHANGE_MAX_LENGTH] = is_odd_one * pass->bytes;
    bytes[CHANGE_CAST_CACHE] = traits & TRAIT_NO_CAST_CACHE ? of[TARGET_CONVERTED_WEIGHTS] : 0;
    bytes[CHANGE_PARALLEL_LOSS] = of[TARGET_AFTER_GATHER];
    bytes[CHANGE_OPTIMIZER] = updates_all_at_once(evidence->run) * of[TARGET_UPDATE];
    bytes[CHANGE_ALLOCATOR] = (!need->fits && evidence->replays[REPLAY_EXPANDABLE].fits &&
                               (pass->has_come_before || !evidence->facts->has_oom)) *
                              wasted;
    bytes[CHANGE_SLICING] = (!trains && rows_of_input(evidence) != 1) * of[TARGET_DECODER];
    bytes[CHANGE_TILING] = !trains * of[TARGET_DECODER];
    bytes[CHANGE_CHECKPOINTING] = trains * of[TARGET_REPEATED_LAYERS];
    bytes[CHANGE_BATCH] = (has_model && batch_size(evidence) != 1) * of[TARGET_PASS];
    bytes[CHANGE_CHUNKED_LOSS] = of[TARGET_LOGITS];
    bytes[CHANGE_16_BIT] = (is_float32 && !(traits & TRAIT_AUTOCAST)) *
                           (of[TARGET_PASS_FLOAT32] + !trains * of[TARGET_WEIGHTS_FLOAT32]);
    bytes[CHANGE_OFFLOAD] = (library == LIBRARY_DIFFUSERS && !trains) * of[TARGET_OTHER_MODELS];
    bytes[CHANGE_8_BIT_OPTIMIZER] = bytes[CHANGE_PAGED_OPTIMIZER] =
        of[TARGET_STATE_FLOATS] ? of[TARGET_STATE_FLOATS] + of[TARGET_UPDATE] : 0;
    bytes[CHANGE_16_BIT_WEIGHTS] = (is_float32 && (trains || traits & TRAIT_AUTOCAST)) *
                                   (of[TARGET_WEIGHTS_FLOAT32] + of[TARGET_CONVERTED_WEIGHTS] +
                                    of[TARGET_PASS_FLOAT32] + updating);
    bytes[CHANGE_INPUT_SIZE] = (batch_size(evidence) == 1) * of[TARGET_PASS];
    bytes[CHANGE_LORA] =
        (2 * of[TARGET_FROZEN_FLOATS] < of[TARGET_WEIGHTS] && is_hugging_face) * updating;
    bytes[CHANGE_4_BIT] = bytes[CHANGE_8_BIT] =
        is_hugging_face && of[TARGET_FROZEN_FLOATS]
            ? of[TARGET_FROZEN_FLOATS] + of[TARGET_CONVERTED_WEIGHTS]
            : 0;
    bytes[CHANGE_SHARD] = of[TARGET_WEIGHTS] + updating;
}

bool change_is_promising(const struct evidence *evidence, const struct change_advice *change) {
    const struct need *need = &evidence->facts->need;
    // An update that died had only begun to make its temporaries.
    bool is_for_request = evidence->live.request.phase == PHASE_OPTIMIZER &&
                          evidence->live.request.role == ROLE_TEMPORARY &&
                          strcmp(change->change, NAMES[CHANGE_OPTIMIZER]) == 0;
    return is_for_request || change->fits == 1 ||
           ((double)change->acts_on >= PROMISING_SHARE * (double)evidence->live.bytes &&
            (need->room == UNKNOWN ||
             change->acts_on >= (int64_t)evidence->live.bytes - need->room));
}

static int largest_first(const void *left, const void *right) {
    const struct change_advice *a = left;
    const struct change_advice *b = right;
    return ORDER(b->acts_on, a->acts_on) ?: strcmp(a->change, b->change);
}

struct change_advice *changes_that_apply(const struct evidence *evidence, struct texts *texts) {
    if (!evidence->live.snapshot || !evidence->run->has_tensors)
        return NULL;
    uint64_t bytes[CHANGE_LIMIT] = {0};
    find_bytes(evidence, bytes);
    struct change_advice *promising = NULL;
    struct change_advice *others = NULL;
    for (enum change_kind kind = 0; kind < CHANGE_LIMIT; kind++) {
        if (!bytes[kind])
            continue;
        struct change_advice change = unmeasured_change(
            NAMES[kind], change_words(evidence, kind, texts), (int64_t)bytes[kind]);
        change.phase = evidence->pass.is_training ? NULL : "evaluation";
        if (kind == CHANGE_ALLOCATOR) {
            change.peak_allocated = evidence->facts->need.peak_allocated;
            change.fits = true;
        }
        // A loss in chunks needs new code or a package, so it leads only where it is the trouble.
        bool is_trouble = kind == CHANGE_CHUNKED_LOSS && 2 * bytes[kind] > evidence->live.bytes;
        ptrdiff_t at = arrlen(promising);
        while (is_trouble && at &&
               (strcmp(promising[at - 1].change, NAMES[CHANGE_BATCH]) == 0 ||
                strcmp(promising[at - 1].change, NAMES[CHANGE_CHECKPOINTING]) == 0))
            at--;
        at = kind == CHANGE_BATCH && evidence->facts->job.conflict &&
                     is_batch_size_overridden(evidence->run)
                 ? 0
                 : at;
        if (change_is_promising(evidence, &change))
            arrins(promising, at, change);
        else if ((double)bytes[kind] >= LEAST_SHARE * (double)evidence->live.bytes)
            arrput(others, change);
    }
    SORT(others, largest_first);
    FOR_EACH (change, others)
        arrput(promising, *change);
    arrfree(others);
    return promising;
}
