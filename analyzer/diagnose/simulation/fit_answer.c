#include "analyzer/diagnose/simulation/fit_answer.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/diagnose/simulation/caveats.h"
#include "analyzer/diagnose/simulation/serving.h"

#define BYTES(value) as_bytes((double)(value)).text
// How far a real card may be from the simulated one, as shares of what they are named after.
#define BLOCKS_ERROR 0.02
#define CONTEXT_LESS 0.5
#define CONTEXT_MORE 1.0
#define NCCL_LESS 0.75
#define NCCL_MORE 0.5
// Winograd's method takes 2.25 times what transposing does.
#define WORKSPACE_MORE 1.25
#define UNKNOWN_CALL_MORE 0.1

// cuDNN takes a smaller workspace where a large one does not fit.
static void widen_range(struct need *need, const struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    // A server sizes its cache to what is left, so that is no source of error.
    double blocks = fmax((double)(need->peak_allocated - simulation->serving.kv_cache_bytes), 0);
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

// What the job measured of a loop in which it was stopped, or zeros.
struct stopped_growth {
    int64_t least; // that is allocated by that round
    int64_t per_round;
    int64_t round;
    const char *place;
};

static struct stopped_growth growth_of(const struct simulation *simulation) {
    char *rest = (char *)(first_note(&simulation->notes, NOTE_GROWTH) ?: "");
    struct stopped_growth growth = {.least = strtoll(rest, &rest, 10)};
    growth.per_round = strtoll(rest, &rest, 10);
    growth.round = strtoll(rest, &rest, 10);
    growth.place = rest + strspn(rest, " ");
    return growth;
}

static const char *our_fault_text(const struct simulator_notes *notes, struct texts *texts) {
    return text_format(texts,
                       "vramtrace's own code failed inside the job (%s). The job is not at fault; "
                       "please report this, with your versions of Python and PyTorch",
                       first_note(notes, NOTE_OUR_FAULT));
}

// Why the run's peak may not be the job's; NULL if there is no reason.
static const char *why_in_doubt(const struct report *report, const struct simulation *simulation,
                                struct texts *texts) {
    const struct simulator_notes *notes = &simulation->notes;
    if (notes->of_kind[NOTE_NO_ROOM])
        return text_format(texts,
                           "there was no room for the job's own copy of %s. Set TMPDIR to a folder "
                           "on a larger disk",
                           first_note(notes, NOTE_NO_ROOM));
    if (notes->of_kind[NOTE_OUR_FAULT])
        return our_fault_text(notes, texts);
    if (simulation->ending == ENDING_FAILED && notes->of_kind[NOTE_UNSUPPORTED])
        return text_format(
            texts, "the job failed, with status %d, after a call of %s, which is not simulated",
            simulation->status, arrlast(notes->of_kind[NOTE_UNSUPPORTED]));
    if (simulation->ending == ENDING_FAILED)
        return text_format(texts, "the job failed, with status %d", simulation->status);
    if (simulation->ending == ENDING_INTERRUPTED)
        return "the run was interrupted";
    if (notes->of_kind[NOTE_EXIT] || notes->of_kind[NOTE_CRASHED])
        return text_format(texts, "a process of the job's failed, with %s%s, and the job went on",
                           notes->of_kind[NOTE_CRASHED] ? "" : "status ",
                           first_note(notes, NOTE_CRASHED) ?: first_note(notes, NOTE_EXIT));
    if (notes->of_kind[NOTE_SWALLOWED])
        return text_format(texts, "the job caught a %s, and never got through that step",
                           first_note(notes, NOTE_SWALLOWED));
    if (simulation->gap)
        return text_format(texts, "the recording is not whole, since %s", simulation->gap);
    if (simulation->ending == ENDING_FINISHED && !report->is_finished)
        return "the recording is not whole. Either TMPDIR is full, or the job ended while one of "
               "its "
               "processes was still using the card";
    return NULL;
}

// Why the job's end was not seen, though nothing went wrong; NULL if it was, or was not asked
// about.
static const char *why_unfinished(const struct report *report, const struct simulation *simulation,
                                  struct texts *texts) {
    const struct simulator_notes *notes = &simulation->notes;
    const char *stop = first_note(notes, NOTE_STOPPED) ?: "";
    struct stopped_growth growth = growth_of(simulation);
    if (simulation->ending == ENDING_STALLED)
        return "it was stopped after half an hour in which it did nothing on the card";
    if (simulation->ending == ENDING_FINISHED || simulation->ending == ENDING_STEPS)
        return notes->of_kind[NOTE_SKIPPED_BRANCH]
                   ? "a shortened loop has a branch that was never taken. --whole-loops runs every "
                     "round"
                   : NULL;
    if (growth.per_round)
        return text_format(texts, "memory grows %s with each round of the loop at %s, which %s",
                           BYTES(growth.per_round), growth.place,
                           starts_with(stop, "endless") ? "has no end" : "was not run to its end");
    if (starts_with(stop, "endless "))
        return text_format(texts,
                           "the loop at %s has no end. With --steps N, the answer is for so many",
                           stop + strlen("endless "));
    if (starts_with(stop, "long "))
        return text_format(texts,
                           "the loop at %s could not be shortened, and was not run to its end. "
                           "--whole-loops does that",
                           stop + strlen("long "));
    return report->verdict == VERDICT_GROWING && report->growth.per_second > 0
               ? text_format(texts, "the job had not ended, and memory grows %s",
                             rate_text(report->growth, texts))
               : "the job had not ended. With --steps N, the answer is for so many";
}

// What a growing loop must come to counts as needed, but not the cache that it has left behind,
// which a real card would have had emptied. Gives whether that is more than was seen.
static bool add_growth(struct need *need, const struct simulation *simulation) {
    int64_t least = growth_of(simulation).least;
    int64_t total = MAX(least, need->peak_allocated) + need->overhead;
    if (!least || total <= simulation->card.offered)
        return false;
    need->fits = false;
    need->total = need->low = need->least = total;
    need->peak_reserved = need->peak_allocated;
    return least > need->peak_allocated;
}

static const char *headline(const struct need *need, const struct simulation *simulation,
                            const char *doubt, const char *unfinished, struct texts *texts) {
    bool is_so_far = simulation->answer == ANSWER_CANNOT_TELL && !doubt;
    const char *needs =
        text_format(texts, "needs %s%s of the %s that %s offers",
                    need->is_at_least && !is_so_far ? "at least " : "", BYTES(need->total),
                    BYTES(simulation->card.offered), card_words(simulation->card, texts));
    if (is_so_far)
        return text_format(texts, "Fits so far: %s, but %s.", needs, unfinished);
    if (simulation->answer == ANSWER_CANNOT_TELL)
        return text_format(texts, "Cannot tell: %s. Up to there it %s.", doubt, needs);
    const struct serving *serving = &simulation->serving;
    if (serving->server && serving->starts && !need->fits)
        return text_format(texts, "Does not fit: %s starts, but at work it %s.", serving->server,
                           needs);
    const char *verdict = !need->fits                             ? "Does not fit"
                          : need->high > simulation->card.offered ? "Fits, but only just"
                                                                  : "Fits";
    if (!serving->server)
        return text_format(texts, "%s: %s.", verdict, needs);
    const char *start = serving_text(serving, card_words(simulation->card, texts), texts);
    return need->fits && need->high > simulation->card.offered
               ? text_format(texts, "%s: %s At work it %s.", verdict, start, needs)
               : text_format(texts, "%s: %s", verdict, start);
}

// A note is "HOST DISK MODEL". NULL if all the weights are on the card.
static const char *offloaded_text(struct simulation *simulation, struct texts *texts) {
    int64_t on_host = 0;
    int64_t on_disk = 0;
    FOR_EACH (note, simulation->notes.of_kind[NOTE_OFFLOADED]) {
        char *rest;
        on_host += strtoll(*note, &rest, 10);
        on_disk += strtoll(rest, NULL, 10);
    }
    if (!on_host && !on_disk)
        return NULL;
    // Made-up weights are never read, and so never become resident.
    simulation->host_bytes = MAX(simulation->host_bytes, on_host);
    return text_format(texts,
                       "%s of the weights is not on the card, but on the host (%s) and the disk "
                       "(%s), which makes each step far slower.",
                       BYTES(on_host + on_disk), BYTES(on_host), BYTES(on_disk));
}

static void find_cards_that_fit(const struct need *need, struct simulation *simulation) {
    FOR_EACH (card, simulation->cards) {
        bool is_this = simulation->card.name && strcmp(card->name, simulation->card.name) == 0;
        int64_t total = simulation->serving.least_card
                            ?: need->total - simulation->card.context + card->context;
        bool is_mig_slice = strchr(card->name, '.');
        if (is_this ? need->fits
                    : total <= card->offered && !is_mig_slice &&
                          (need->fits || card->offered > simulation->card.offered))
            arrput(simulation->cards_that_fit, card->name);
    }
}

void answer_fit(struct report *report, struct simulation *simulation) {
    struct need *need = &report->need;
    struct texts *texts = &report->texts;
    const char *doubt = why_in_doubt(report, simulation, texts);
    const char *unfinished = why_unfinished(report, simulation, texts);
    bool is_foreseen = add_growth(need, simulation);
    serving_read(simulation);
    need->fits &= !simulation->serving.server || simulation->serving.starts;
    need->is_at_least |= doubt || unfinished;
    simulation->answer = !need->fits           ? ANSWER_DOES_NOT_FIT
                         : doubt || unfinished ? ANSWER_CANNOT_TELL
                                               : ANSWER_FITS;
    widen_range(need, simulation);
    report->headline = headline(need, simulation, doubt, unfinished, texts);
    struct stopped_growth growth = growth_of(simulation);
    if (!need->fits && growth.per_round)
        report->headline =
            text_format(texts, "%s Memory grows %s with each round of the loop at %s%s.",
                        report->headline, BYTES(growth.per_round), growth.place,
                        is_foreseen ? text_format(texts, ", and comes to that by round %s",
                                                  as_count((uint64_t)growth.round).text)
                                    : "");
    const char *offloaded = offloaded_text(simulation, texts);
    if (offloaded && simulation->answer == ANSWER_FITS)
        report->headline = text_format(texts, "Fits only by offloading: %s The rest %s", offloaded,
                                       strstr(report->headline, "needs"));
    else if (offloaded)
        report->headline = text_format(texts, "%s %s", report->headline, offloaded);
    simulation->lists_cards =
        (!need->is_at_least || (simulation->serving.server && !simulation->serving.starts)) &&
        !offloaded && !simulation->notes.of_kind[NOTE_SEARCHED];
    if (simulation->lists_cards)
        find_cards_that_fit(need, simulation);
    caveats_add(report, simulation);
}

void answer_both_ends(struct report *report, struct simulation *simulation, int64_t least_total) {
    simulation->answer = ANSWER_CANNOT_TELL;
    report->need.low = MIN(report->need.low, least_total);
    report->headline = text_format(
        &report->texts,
        "Cannot tell: the need hangs on values that were not computed. It is %s if masks select "
        "one element, and %s if they select all; %s offers %s.",
        BYTES(least_total), BYTES(report->need.total), card_words(simulation->card, &report->texts),
        BYTES(simulation->card.offered));
}

// The job's own error says so.
static bool asks_for_more_cards(const struct simulator_notes *notes) {
    static const char *const WORDS[] = {"RANK", "WORLD_SIZE", "device ordinal", "device id",
                                        "GPUs"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strstr(first_note(notes, NOTE_CRASHED) ?: "", WORDS[i]))
            return true;
    return false;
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
    if (notes->of_kind[NOTE_OUR_FAULT])
        return our_fault_text(notes, texts);
    const char *unsupported = unsupported_text(simulation);
    if (unsupported)
        return text_format(texts, "the job allocated nothing on the card. %s", unsupported);
    if (simulation->status == EXIT_NOT_FOUND)
        return "the command could not be run";
    const char *cause = first_note(notes, NOTE_HUB) ?: refusals_text(simulation);
    if (simulation->ending == ENDING_FAILED && cause)
        return text_format(texts, "the job failed, with status %d, before it used the card. %s",
                           simulation->status, cause);
    if (simulation->ending == ENDING_FAILED)
        return text_format(
            texts, "the job failed, with status %d, before it used the card%s", simulation->status,
            asks_for_more_cards(notes) ? ". For several cards, give --ranks or --devices" : "");
    return simulation->ending == ENDING_FINISHED
               ? "the job ended without using the card. Does it move its model there?"
               : "the run was interrupted before the job used the card";
}
