#include "analyzer/diagnose/simulation/fit_answer.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/diagnose/simulation/caveats.h"

#define BYTES(value) as_bytes((double)(value)).text
// A job that was stopped is taken to go on for so long.
#define STEPS_IN_A_JOB 1e6
#define SECONDS_IN_A_JOB 86400
// How far a real card may be from the simulated one, as shares of what they are named after.
#define BLOCKS_ERROR 0.02
#define CONTEXT_LESS 0.5
#define CONTEXT_MORE 1.0
#define NCCL_LESS 0.75
#define NCCL_MORE 0.5
// Winograd's method takes 2.25 times what transposing does.
#define WORKSPACE_MORE 1.25
#define UNKNOWN_CALL_MORE 0.1

bool has_leak(const struct report *report) {
    FOR_EACH (finding, report->findings)
        if (finding->is_growth &&
            !(finding->where.phase && strcmp(finding->where.phase, "generation") == 0))
            return true;
    return false;
}

// cuDNN takes a smaller workspace where a large one does not fit.
static void widen_range(struct need *need, const struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    double blocks = (double)need->peak_allocated;
    double context = (double)simulation->card.context;
    double nccl = (double)nccl_bytes(simulation);
    double workspace = (double)notes_largest(notes, NOTE_CONVOLUTION);
    bool has_unknown = notes->of_kind[NOTE_UNSUPPORTED] || notes->of_kind[NOTE_NO_WORKSPACE] ||
                       notes->of_kind[NOTE_UNKNOWN_SHAPE];
    need->low -=
        llround(BLOCKS_ERROR * blocks + CONTEXT_LESS * context + NCCL_LESS * nccl + workspace);
    need->low = MAX(need->low, 0);
    need->high =
        need->is_at_least
            ? UNKNOWN
            : need->high +
                  llround((BLOCKS_ERROR + has_unknown * UNKNOWN_CALL_MORE) * blocks +
                          CONTEXT_MORE * context + NCCL_MORE * nccl + WORKSPACE_MORE * workspace);
}

static const char *card_words(struct card card, struct texts *texts) {
    if (!card.name)
        return "the card";
    return text_format(texts, "%s %s", strchr("AEFHILMNORSX", *card.name) ? "an" : "a", card.name);
}

static bool will_fill(const struct report *report, const struct simulation *simulation) {
    return simulation->ending != ENDING_FINISHED && has_leak(report) &&
           (isnan(report->steps_until_full) ? report->seconds_until_full < SECONDS_IN_A_JOB
                                            : report->steps_until_full < STEPS_IN_A_JOB);
}

// NULL if the run went far enough to be believed.
static const char *why_too_short(const struct simulation *simulation, struct texts *texts) {
    if (simulation->notes.of_kind[NOTE_NO_ROOM])
        return text_format(texts,
                           "there was no room for the job's own copy of %s. Set TMPDIR to a folder "
                           "on a larger disk",
                           *simulation->notes.of_kind[NOTE_NO_ROOM]);
    if (simulation->ending == ENDING_FAILED)
        return text_format(texts, "the job failed, with status %d", simulation->status);
    if (simulation->ending == ENDING_INTERRUPTED)
        return "the run was interrupted";
    if (simulation->ending != ENDING_FINISHED && notes_await_update(&simulation->notes))
        return "the run was stopped before its second optimizer step, which is the first to have "
               "the optimizer's state beside the activations";
    return NULL;
}

static const char *headline(const struct report *report, const struct simulation *simulation,
                            bool fits_so_far, const char *doubt, struct texts *texts) {
    const struct need *need = &report->need;
    const char *needs = text_format(
        texts, "needs %s%s of the %s that %s offers", need->is_at_least ? "at least " : "",
        BYTES(need->total), BYTES(simulation->card.offered), card_words(simulation->card, texts));
    if (simulation->answer == ANSWER_CANNOT_TELL)
        return text_format(texts, "Cannot tell: %s. Up to there it %s.", doubt, needs);
    if (simulation->answer == ANSWER_FITS)
        return text_format(texts, "Fits%s: %s.",
                           need->high > simulation->card.offered ? ", but only just" : "", needs);
    if (!fits_so_far)
        return text_format(texts, "Does not fit: %s.", needs);
    const char *when =
        isnan(report->steps_until_full)
            ? as_duration(report->seconds_until_full).text
            : text_format(texts, "%s more steps", as_roughly(report->steps_until_full).text);
    return text_format(
        texts,
        "Does not fit for long: memory grows %s, and fills the card in about %s. So far it %s.",
        rate_text(report->growth, texts), when, needs);
}

static void find_cards_that_fit(const struct need *need, struct simulation *simulation) {
    FOR_EACH (card, simulation->cards) {
        bool is_this = simulation->card.name && strcmp(card->name, simulation->card.name) == 0;
        if (is_this ? need->fits
                    : need->least - simulation->card.context + card->context <= card->offered)
            arrput(simulation->cards_that_fit, card->name);
    }
}

void answer_fit(const struct summary *run, struct report *report, struct simulation *simulation) {
    struct need *need = &report->need;
    struct texts *texts = &report->texts;
    const char *doubt = why_too_short(simulation, texts);
    bool fits_so_far = need->fits;
    bool is_leaking = will_fill(report, simulation);
    need->fits &= !is_leaking;
    need->is_at_least |= doubt || is_leaking;
    simulation->answer = !need->fits ? ANSWER_DOES_NOT_FIT
                         : doubt     ? ANSWER_CANNOT_TELL
                                     : ANSWER_FITS;
    widen_range(need, simulation);
    report->headline = headline(report, simulation, fits_so_far, doubt, texts);
    if (!need->is_at_least)
        find_cards_that_fit(need, simulation);
    caveats_add(run, report, simulation);
}

const char *why_no_answer(struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    struct texts *texts = &simulation->texts;
    if (notes->of_kind[NOTE_CPU_BUILD])
        return text_format(
            texts,
            "the job's PyTorch, %s, is a build for the CPU. Install one for CUDA, which "
            "needs no GPU: pip install --force-reinstall torch",
            *notes->of_kind[NOTE_CPU_BUILD]);
    const char *unsupported = unsupported_text(simulation);
    if (unsupported)
        return text_format(texts, "the job allocated nothing on the card. %s", unsupported);
    if (simulation->status == EXIT_NOT_FOUND)
        return "the command could not be run";
    if (simulation->ending == ENDING_FAILED && notes->of_kind[NOTE_REFUSED])
        return text_format(texts, "the job failed, with status %d, before it used the card. %s",
                           simulation->status, refusals_text(simulation));
    if (simulation->ending == ENDING_FAILED)
        return text_format(texts,
                           "the job failed, with status %d, before it used the card. If it asks "
                           "for several cards, give --ranks or --devices",
                           simulation->status);
    return simulation->ending == ENDING_FINISHED
               ? "the job ended without using the card. Does it move its model there?"
               : "the run was interrupted before the job used the card";
}
