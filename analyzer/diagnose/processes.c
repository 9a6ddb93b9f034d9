#include "analyzer/diagnose/processes.h"

#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"
#include "analyzer/diagnose/use_trend.h"

#define PROCESSES_NAMED 8

struct judged {
    struct process_summary summary;
    const char *text;
};

static int growing_first(const void *left, const void *right) {
    const struct process_summary *a = left;
    const struct process_summary *b = right;
    return ORDER(b->verdict == VERDICT_GROWING, a->verdict == VERDICT_GROWING)
               ?: ORDER(b->peak, a->peak) ?: ORDER(a->pid, b->pid) ?: ORDER(a->device, b->device);
}

static struct judged judge(const struct summary *run, const struct process_history *process,
                           struct texts *texts) {
    struct judgement trend = {VERDICT_INCONCLUSIVE, "", NAN, NAN};
    // Only a log's samples come at a steady pace.
    if (trace_is_from(run->trace, SOURCE_SMI))
        trend = use_judge(process->use, UNKNOWN, !trace_lacks(run->trace, LACK_CLOCK), texts);
    struct process_summary summary = {
        .pid = process->pid,
        .name = without_secrets(run->trace->strings[process->name], texts),
        .device = process->device,
        .peak = (int64_t)use_highest(process->use, arrlenu(process->use)).bytes,
        .last = (int64_t)arrlast(process->use).bytes,
        .verdict = trend.verdict,
        .bytes_per_second = trend.bytes_per_second};
    const char *peak =
        summary.peak < (int64_t)MIB
            ? text_format(texts, "%s", as_bytes((double)summary.peak).text)
            : text_format(texts, "%s MiB", as_count((uint64_t)summary.peak / MIB).text);
    const char *what =
        trend.verdict != VERDICT_INCONCLUSIVE
            ? trend.text
            : text_format(texts, "holds %s%s.", arrlen(process->use) > 1 ? "up to " : "", peak);
    const char *name = *summary.name ? text_format(texts, " (%s)", summary.name) : "";
    return (struct judged){summary, text_format(texts, "Process %" PRIu64 "%s on GPU %u %s",
                                                summary.pid, name, summary.device, what)};
}

void processes_explain(const struct summary *run, struct report *report) {
    struct judged *all = NULL;
    FOR_EACH (process, run->processes)
        arrput(all, judge(run, process, &report->texts));
    SORT(all, growing_first);
    size_t lines = 0;
    FOR_EACH (each, all) {
        arrput(report->processes, each->summary);
        if (lines < PROCESSES_NAMED) {
            arrins(report->notices, lines, each->text);
            lines++;
        }
    }
    if (arrlenu(all) > lines)
        arrins(report->notices, lines,
               text_format(&report->texts, "--json lists %s more.",
                           as_count(arrlenu(all) - lines).text));
    if (all && all->summary.verdict == VERDICT_GROWING) {
        bool does_card_grow = report->verdict == VERDICT_GROWING;
        report->verdict = VERDICT_GROWING;
        report->growth.per_second =
            does_card_grow ? report->growth.per_second : all->summary.bytes_per_second;
        report->headline = does_card_grow
                               ? text_format(&report->texts, "%s %s", all->text, report->headline)
                               : all->text;
        arrdel(report->notices, 0);
    }
    arrfree(all);
}
