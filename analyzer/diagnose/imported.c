#include "analyzer/diagnose/imported.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/growth/growth.h"
#include "analyzer/report/places.h"

#define LARGEST_SHOWN 3

static const char *one_moment(const struct summary *run, struct texts *texts) {
    const char *text = text_format(texts, "This shows one moment: %s allocated, of %s reserved.",
                                   as_bytes((double)run->final.allocated).text,
                                   as_bytes((double)run->final.reserved).text);
    if (is_wasteful(run->final.reserved, run->final.allocated))
        text = text_format(texts,
                           "%s The rest is cache from a higher peak, which is no leak; "
                           "torch.cuda.empty_cache() gives back its empty segments.",
                           text);
    return text;
}

const char *imported_doubt(const struct summary *run, struct report *report) {
    if (trace_lacks(run->trace, LACK_ALLOCATED))
        return "The recording has no memory in it; the notes say how to get that.";
    if (trace_lacks(run->trace, LACK_HISTORY))
        return one_moment(run, &report->texts);
    if (trace_lacks(run->trace, LACK_LOOPS) && !loop_has_steps(last_loop(run)))
        return "With no Python stacks and no marked steps, a leak cannot be told from the layers "
               "of one pass. Record ten steps or more, and mark each.";
    return NULL;
}

void imported_add_largest(const struct summary *run, struct report *report) {
    if (!report->source || report->verdict != VERDICT_INCONCLUSIVE)
        return;
    struct contribution *parts = NULL;
    FOR_EACH (device, report->devices) {
        const struct snapshot *end = snapshot_at(run, device->id, MOMENT_END);
        for (ptrdiff_t i = 0; end && i < arrlen(end->blocks); i++) {
            const struct site *site = &run->sites[end->blocks[i].site];
            if (counts_as_allocated(end->blocks[i].account) &&
                run->stacks[site->key.stack].has_python)
                arrput(parts,
                       ((struct contribution){site, (int64_t)end->blocks[i].bytes, {NAN, NAN}}));
        }
    }
    struct texts *texts = &report->texts;
    struct share *shares = shares_of(run, parts, false, texts);
    const char *text = "The lines with most alive at the end:";
    for (ptrdiff_t i = 0; i < MIN(arrlen(shares), LARGEST_SHOWN); i++)
        text = text_format(texts, "%s%s %s from %s", text, i ? "," : "",
                           as_bytes((double)shares[i].bytes).text,
                           place_label(shares[i].place, texts));
    if (shares)
        arrins(report->notices, 0, text_format(texts, "%s.", text));
    arrfree(shares);
    arrfree(parts);
}

static void trim_ledger(const struct trace *trace, struct ledger *ledger) {
    if (trace_lacks(trace, LACK_ALLOCATED | LACK_RESERVED))
        ledger->lines[LINE_POOL_CACHED] = NAN;
    if (trace_lacks(trace, LACK_ALLOCATED) && trace_lacks(trace, LACK_RESERVED))
        ledger->lines[LINE_POOL_IN_USE] = NAN;
    if (trace_lacks(trace, LACK_CLOCK))
        ledger->seconds = NAN;
}

static void trim_ledgers(const struct trace *trace, struct report *report) {
    const char *only = report->has_oom ? "failure" : "end";
    for (ptrdiff_t i = arrlen(report->ledgers); i-- > 0;) {
        struct ledger *ledger = &report->ledgers[i];
        if (trace_lacks(trace, LACK_HISTORY) ? strcmp(ledger->moment, only) != 0
                                             : trace_lacks(trace, LACK_ALLOCATED)) {
            arrfree(ledger->layers);
            arrdel(report->ledgers, i);
        } else {
            trim_ledger(trace, ledger);
        }
    }
}

static void forget(int64_t *figure, const struct trace *trace, unsigned lacks) {
    *figure = trace_lacks(trace, lacks) ? UNKNOWN : *figure;
}

void imported_trim(const struct summary *run, struct report *report) {
    const struct trace *trace = run->trace;
    forget(&report->events.allocations, trace, LACK_ALLOCATED | LACK_HISTORY);
    forget(&report->events.frees, trace, LACK_ALLOCATED | LACK_HISTORY);
    forget(&report->memory.peak_allocated, trace, LACK_ALLOCATED | LACK_HISTORY);
    forget(&report->memory.peak_reserved, trace, LACK_RESERVED | LACK_HISTORY);
    forget(&report->memory.final_allocated, trace, LACK_ALLOCATED);
    forget(&report->memory.final_reserved, trace, LACK_RESERVED);
    forget(&report->oom.allocated, trace, LACK_ALLOCATED);
    forget(&report->oom.cached, trace, LACK_ALLOCATED | LACK_RESERVED);
    FOR_EACH (device, report->devices) {
        forget(&device->peak_allocated, trace, LACK_ALLOCATED | LACK_HISTORY);
        forget(&device->peak_reserved, trace, LACK_RESERVED | LACK_HISTORY);
    }
    if (trace_lacks(trace, LACK_CLOCK) || (trace_lacks(trace, LACK_HISTORY) && !run->duration_ns))
        report->seconds = NAN;
    if (!trace_is_from(trace, SOURCE_SMI))
        trim_ledgers(trace, report);
}
