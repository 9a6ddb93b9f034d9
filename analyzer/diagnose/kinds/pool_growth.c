// A pool that does not show its blocks keeps growing.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// With this many segments the rhythm is beyond doubt.
#define SEGMENTS_FOR_HIGH_CONFIDENCE 4

static void describe_segments(const struct new_segments *segments, struct finding *finding,
                              struct texts *texts) {
    // The last may have been cut short by the card's end.
    const struct large_block *last = &arrlast(segments->blocks);
    uint64_t bytes = segments->count > 1 ? MAX(last->bytes, last[-1].bytes) : last->bytes;
    finding->segments = (struct segment_facts){(int64_t)bytes, (int64_t)segments->count,
                                               segments->steps_between, segments->compiles_between};
    finding->slack = segments->slack;
    finding->confidence = segments->count >= SEGMENTS_FOR_HIGH_CONFIDENCE ? "high" : "medium";
    finding->summary =
        text_format(texts, "The pool grows in blocks of %s%s",
                    last->bytes > last[-1].bytes ? "up to " : "", as_mebibytes(bytes).text);
    const char *rhythm =
        isnan(segments->steps_between)
            ? ""
            : text_format(texts, ", %s %s steps", segments->count > 1 ? "one every" : "after",
                          as_count((uint64_t)llround(segments->steps_between)).text);
    finding->evidence = text_format(
        texts, "%s since the start%s: a hidden leak of %s%s", as_count(segments->count).text,
        rhythm, segments->count > 1 ? "" : "at most ", rate_text(segments->rate, texts));

    struct contribution *parts = NULL;
    for (const struct large_block *block = last; block > last - segments->count; block--)
        arrput(parts,
               ((struct contribution){
                   &segments->loop->run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    finding->shares = shares_of(segments->loop->run, parts, true, texts);
    arrfree(parts);
}

// Each session has an arena of its own, which never shrinks by itself.
static void describe_arenas(const struct summary *run, const struct new_segments *segments,
                            struct finding *finding, struct texts *texts) {
    const struct arena_growth *arenas = &run->arenas;
    if (arenas->sessions > arenas->calls && arenas->sessions >= segments->count / 4 + 2) {
        finding->is_cause = true;
        finding->summary =
            "ONNX Runtime sessions are made again and again, and each keeps an arena";
        finding->evidence = text_format(texts, "%s sessions; %s", as_count(arenas->sessions).text,
                                        rate_text(finding->rate, texts));
        finding->fix = "make one InferenceSession before the loop and reuse it, or let go of each "
                       "when it is done with";
    } else if (arenas->for_new_inputs * 2 > arenas->calls) {
        finding->summary = "ONNX Runtime's arena grows for each larger input";
        finding->evidence =
            text_format(texts, "it grew in %s calls with new shapes, last for %s; %s",
                        as_count(arenas->for_new_inputs).text,
                        shown_text(run, TEXT_ARGUMENTS, arenas->inputs, texts),
                        rate_text(finding->rate, texts));
        finding->fix = "run the largest input first, or pad to a few shapes; or set "
                       "memory.enable_memory_arena_shrinkage to gpu:0 in the RunOptions";
    }
}

void diagnose_pool_growth(const struct evidence *evidence, struct findings *found) {
    struct texts *texts = found->texts;
    FOR_EACH (hidden, evidence->hidden) {
        struct finding finding = {.device = hidden->device,
                                  .bytes = (int64_t)hidden->bytes,
                                  .rate = hidden->rate,
                                  .since_step = UNKNOWN,
                                  .is_growth = !hidden->recompilation,
                                  .site_label = "grew at"};
        describe_segments(hidden->segments, &finding, texts);
        finding.fix =
            "something in the framework outlives each step. Look for results kept in a "
            "list or a dict, and for layers, optimizers or functions made inside the loop";
        describe_arenas(evidence->run, hidden->segments, &finding, texts);
        if (hidden->recompilation)
            finding.fix = "this is the memory that the compiles keep. Stop those, and it stops";
        if (hidden->recompilation)
            finding.evidence = text_format(
                texts, "%s, with %s compiles from each block to the next", finding.evidence,
                as_count((uint64_t)llround(hidden->segments->compiles_between)).text);
        arrput(found->all, finding);
    }
}
