#include "analyzer/diagnose/simulation/caveats.h"

#include "analyzer/base/containers.h"

#define NAMES_SHOWN 8
#define ASSUME(...) arrput(simulation->assumptions, text_format(&simulation->texts, __VA_ARGS__))

static const char *joined(struct simulation *simulation, enum note_kind kind) {
    const char **names = simulation->notes.of_kind[kind];
    const char *text = names ? *names : NULL;
    for (ptrdiff_t i = 1; i < MIN(arrlen(names), NAMES_SHOWN); i++)
        text = text_format(&simulation->texts, "%s, %s", text, names[i]);
    return arrlen(names) > NAMES_SHOWN ? text_format(&simulation->texts, "%s and %td more", text,
                                                     arrlen(names) - NAMES_SHOWN)
                                       : text;
}

const char *unsupported_text(struct simulation *simulation) {
    const char *names = joined(simulation, NOTE_UNSUPPORTED);
    if (!names)
        return NULL;
    return text_format(&simulation->texts, "The simulated card refused %s%s", names,
                       strstr(names, "cuGetExportTable")
                           ? ". That is the driver's undocumented table, which a statically linked "
                             "CUDA runtime needs: build with nvcc -cudart shared, or leave that "
                             "library out"
                           : "");
}

const char *refusals_text(struct simulation *simulation) {
    const char *refusals = joined(simulation, NOTE_REFUSED);
    return refusals
               ? text_format(&simulation->texts,
                             "The job may only read from the network, by HTTP, and was refused "
                             "%s. If it needs that, give --allow-network",
                             refusals)
               : NULL;
}

static void add_assumptions(struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    if (notes->of_kind[NOTE_UNSUPPORTED])
        ASSUME("%s. Any memory that such a call takes is not counted.",
               unsupported_text(simulation));
    if (notes->of_kind[NOTE_NO_WORKSPACE])
        ASSUME("The workspace of %s is not counted.", joined(simulation, NOTE_NO_WORKSPACE));
    if (notes->of_kind[NOTE_UNKNOWN_SHAPE])
        ASSUME("The size of the result of %s depends on values that were not computed, and may be "
               "larger.",
               joined(simulation, NOTE_UNKNOWN_SHAPE));
    if (notes->of_kind[NOTE_WORST_CASE])
        ASSUME(
            "Where a shape depends on values that were not computed, the worst case was taken: %s.",
            joined(simulation, NOTE_WORST_CASE));
    if (notes->of_kind[NOTE_EVEN])
        ASSUME("The router's scores were not computed, so each expert got the same number of "
               "tokens.");
    if (notes->of_kind[NOTE_SEARCHED])
        ASSUME("%s looks for a batch size by running out of memory, so meanwhile the job got no "
               "more than the card has. The need includes the attempts that failed, and is for "
               "this card alone.",
               *notes->of_kind[NOTE_SEARCHED]);
    if (simulation->ending == ENDING_FAILED && notes->of_kind[NOTE_SHORTENED])
        ASSUME("If the job failed because a loop was shortened, give --whole-loops.");
    if (notes->of_kind[NOTE_NO_KERNEL])
        ASSUME("Kernels could not be fetched from the Hugging Face Hub, so these layers ran in "
               "plain PyTorch, which may take more memory: %s.",
               joined(simulation, NOTE_NO_KERNEL));
    if (notes->of_kind[NOTE_CONVOLUTION])
        ASSUME("cuDNN's workspaces are estimates, of up to %s.",
               as_bytes((double)notes_largest(notes, NOTE_CONVOLUTION)).text);
    if (notes->of_kind[NOTE_RANK]) {
        char *rest;
        long long rank = strtoll(*notes->of_kind[NOTE_RANK], &rest, 10);
        long long ranks = strtoll(rest, NULL, 10);
        if (ranks > 1)
            ASSUME("This is rank %lld of %lld. If the ranks differ, choose another with --rank.",
                   rank, ranks);
    }
    if (notes->of_kind[NOTE_NCCL])
        ASSUME("NCCL's buffers are counted as %s, as on cards with NVLink; without it they are "
               "smaller.",
               as_bytes((double)nccl_bytes(simulation)).text);
    if (notes->of_kind[NOTE_SERVED]) {
        char *rest;
        uint64_t requests = strtoull(*notes->of_kind[NOTE_SERVED], &rest, 10);
        uint64_t tokens = strtoull(rest, &rest, 10);
        ASSUME("The server was sent %s requests at once, of %s tokens in all, and then one of %s "
               "tokens. Then it was stopped.",
               as_count(requests).text, as_count(tokens).text,
               as_count(strtoull(rest, NULL, 10)).text);
    }
    if (simulation->processes > (size_t)MAX(simulation->serving.cards, 1))
        ASSUME("%zu processes used a card, and this is the largest. If they share one at the same "
               "time, their needs add up.",
               simulation->processes);
    if (notes->of_kind[NOTE_HOLLOW])
        ASSUME("These weights were made up from their shapes, and not downloaded: %s.",
               joined(simulation, NOTE_HOLLOW));
    if (notes->of_kind[NOTE_HUB])
        ASSUME("%s.", *notes->of_kind[NOTE_HUB]);
    if (notes->of_kind[NOTE_UPLOAD])
        ASSUME("Held back: %s.", joined(simulation, NOTE_UPLOAD));
    if (notes->of_kind[NOTE_HELD])
        ASSUME("Refused, since it would reach outside the job: %s.", joined(simulation, NOTE_HELD));
    if (notes->of_kind[NOTE_REFUSED])
        ASSUME("%s.", refusals_text(simulation));
}

static void add_all(const char ***texts, const char *const *more) {
    FOR_EACH (text, more)
        arrput(*texts, *text);
}

static void add_not_reached(struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    add_all(&simulation->not_reached, notes->of_kind[NOTE_SKIPPED_BRANCH]);
    if (simulation->ending == ENDING_FINISHED)
        return;
    add_all(&simulation->not_reached,
            (notes->of_kind[NOTE_STOPPED] ? notes : &simulation->last_progress)
                ->of_kind[NOTE_UNREACHED]);
    if (notes->of_kind[NOTE_OPTIMIZER] && notes_largest(notes, NOTE_UPDATE) < 2)
        arrput(simulation->not_reached,
               "the optimizer's second step, which is the first to have its state beside the "
               "activations");
}

// Whether a later note ends as this one does, and so counts all that it counts.
static bool is_outdated(const char **notes, const char **note, const char *ending) {
    while (++note < notes + arrlen(notes))
        if (ends_with(*note, ending))
            return true;
    return false;
}

// A note is "RUN ALL PLACE".
static void add_shortened(struct simulation *simulation) {
    const char **loops = simulation->notes.of_kind[NOTE_SHORTENED];
    FOR_EACH (note, loops) {
        char *place;
        uint64_t run = strtoull(*note, &place, 10);
        uint64_t all = strtoull(place, &place, 10);
        if (!is_outdated(loops, note, place))
            arrput(simulation->shortened,
                   text_format(&simulation->texts, "%s ran %s of its %s rounds",
                               place + strspn(place, " "), as_count(run).text, as_count(all).text));
    }
}

// A note is "READ ARE_ALIKE ALL", where ALL is 0 if it is not known.
static void add_data(struct simulation *simulation) {
    FOR_EACH (note, simulation->notes.of_kind[NOTE_DATA]) {
        char *rest;
        uint64_t read = strtoull(*note, &rest, 10);
        bool are_alike = strtol(rest, &rest, 10);
        uint64_t all = strtoull(rest, NULL, 10);
        if (is_outdated(simulation->notes.of_kind[NOTE_DATA], note, rest))
            continue;
        const char *part =
            read == all ? text_format(&simulation->texts, "all %s", as_count(all).text)
            : all       ? text_format(&simulation->texts, "%s of the %s", as_count(read).text,
                                      as_count(all).text)
                        : text_format(&simulation->texts, "the first %s", as_count(read).text);
        arrput(simulation->shortened,
               text_format(&simulation->texts, "%s batches of a DataLoader were read, and %s", part,
                           are_alike ? "had one shape" : "the largest were run"));
    }
}

void caveats_add(const struct report *report, struct simulation *simulation) {
    add_not_reached(simulation);
    add_shortened(simulation);
    add_data(simulation);
    add_assumptions(simulation);
    if (report->need.fits && report->memory.peak_reserved > report->need.room &&
        arrlen(report->devices) == 1)
        ASSUME("To fit, PyTorch must empty its cache at times, which costs speed.");
}
