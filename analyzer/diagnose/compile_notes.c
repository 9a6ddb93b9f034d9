#include "analyzer/diagnose/compile_notes.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/places.h"

// Other processes that grew by less than this share of the job's growth are cleared.
#define INNOCENT_SHARE 0.1

// With this many steps to a compile, the forecast is worth giving in compiles too.
#define COMPILES_UNLIKE_STEPS 1.5

static void clear_other_processes(const struct evidence *evidence, const struct finding *finding,
                                  struct report *report) {
    const struct outside *outside = &evidence->run->devices[finding->device].outside;
    double grown = (double)outside->listed_bytes - (double)outside->first_listed_bytes;
    if (!outside->knows_other_processes || grown >= INNOCENT_SHARE * (double)finding->bytes)
        return;
    arrput(report->notices,
           outside->listed_bytes
               ? text_format(&report->texts,
                             "No other process is to blame for the growth: together "
                             "they hold a steady %s.",
                             as_bytes((double)outside->listed_bytes).text)
               : "No other process is to blame: there is none on the card.");
}

void compile_notes_add(const struct evidence *evidence, struct report *report) {
    struct texts *texts = &report->texts;
    const struct compile_group *stopped = evidence->growth.stopped_compiles;
    if (!evidence->growth.recompilations && stopped)
        arrput(report->notices,
               text_format(texts, "%s compiles%s%s were warm-up: they stopped.",
                           as_count(stopped->last.count).text, stopped->stack ? " from " : "",
                           stopped->stack
                               ? place_label(place_of(evidence->run, stopped->stack, texts), texts)
                               : ""));
    const struct finding *first = report->findings;
    if (!first || !first->recompile.engine)
        return;
    const char *story =
        text_format(texts, "%s %s, and compiling %s.",
                    as_count((uint64_t)(report->compiles.graph_ids ?: report->compiles.count)).text,
                    report->compiles.graph_ids ? "graphs were compiled" : "kernels were compiled",
                    first->recompile.is_coming ? "never stopped" : "hit its limit");
    double until_full =
        report->steps_until_full * first->rate.per_step / first->recompile.bytes_per_compile;
    if (until_full >= 1 && until_full * COMPILES_UNLIKE_STEPS <= report->steps_until_full)
        story = text_format(texts, "%s About %s more will fill it.", story,
                            as_roughly(until_full).text);
    if (report->compiles.count >= first->recompile.count)
        report->headline = report->verdict == VERDICT_INCONCLUSIVE
                               ? text_format(texts, "%s %s", story, report->headline)
                               : text_format(texts, "%s %s", report->headline, story);
    if (first->is_growth)
        clear_other_processes(evidence, first, report);
}
