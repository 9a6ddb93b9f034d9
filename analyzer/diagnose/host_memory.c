#include "analyzer/diagnose/host_memory.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/ending.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"
#include "schema/clock.h"

// The memory had run out if this share was left, or what the job took in this long: a killed job
// loses its last second.
#define LEAST_FREE_SHARE 0.02
#define UNSEEN_SECONDS 1.5
// A running job's trace is never this far behind the clock.
#define SILENT_SECONDS 60
// A job that does this much after a request has failed got over it.
#define WORK_TO_SURVIVE 1000

#define BYTES(value) as_bytes((double)(value)).text

static bool has_died(const struct summary *run, const struct report *report) {
    if (report->is_finished || report->was_stopped || run->contents.is_simulation ||
        summary_is_partial(run) || run->losses.missing_bytes)
        return false;
    uint64_t last_ns = strtoull(trace_run_value(run->trace, RUN_STARTED_UNIX_NS) ?: "0", NULL, 10) +
                       run->host.samples->time_ns;
    return was_killed(run) || clock_read(CLOCK_REALTIME) > last_ns + SILENT_SECONDS * NS_PER_SECOND;
}

// Bytes a second, over the last few samples.
static double last_rate(const struct host_history *host) {
    const struct host_sample *last = host->samples;
    const struct host_sample *first = last;
    while (first + 1 < last + HOST_SAMPLES_KEPT && first[1].limit)
        first++;
    return first->time_ns < last->time_ns
               ? ((double)first->free - (double)last->free) * NS_PER_SECOND /
                     (double)(last->time_ns - first->time_ns)
               : 0;
}

static bool was_full(const struct host_history *host) {
    const struct host_sample *last = host->samples;
    return last->limit && (double)last->free < fmax(LEAST_FREE_SHARE * (double)last->limit,
                                                    UNSEEN_SECONDS * last_rate(host));
}

static const char *fix_for(const struct summary *run) {
    const struct host_sample *last = run->host.samples;
    if (2 * (run->final.pinned + run->host.refused_bytes) > last->resident)
        return "pin less: lower the DataLoader's prefetch_factor or num_workers, or set "
               "pin_memory=False";
    if (2 * last->resident < last->limit - MIN(last->limit, last->free))
        return "other processes hold most of it. If they are this job's data loaders, use fewer "
               "workers; otherwise ask for more memory";
    return "look for results kept on the host, or for data that is loaded whole; or ask for more "
           "memory: --mem under Slurm, resources.limits.memory under Kubernetes";
}

// Growth on the host that has a line is the cause, if it is much of what the job had there.
static void lead_with_cause(const struct summary *run, struct report *report) {
    const struct host_history *host = &run->host;
    struct finding cause =
        steady_finding(0, (double)MIN(host->samples->resident, host->samples->limit ?: UINT64_MAX) +
                              (double)host->refused_bytes);
    ptrdiff_t at = 0;
    while (at < arrlen(report->findings) &&
           !((report->findings[at].is_on_host || run->is_on_cpu) &&
             report->findings[at].is_growth &&
             4 * report->findings[at].bytes >=
                 (int64_t)MIN(host->samples->resident,
                              host->refused_bytes ? run->final.pinned : UINT64_MAX)))
        at++;
    if (at < arrlen(report->findings)) {
        cause = report->findings[at];
        arrdel(report->findings, at);
    } else {
        cause.kind = "host-memory";
        cause.summary = "The job needs more of the host's memory than it can have";
        cause.evidence = text_format(
            &report->texts, "%s resident at the last sample, with its mapped files; %s pinned",
            BYTES(host->samples->resident), BYTES(run->final.pinned));
        cause.confidence = "medium";
        cause.fix = fix_for(run);
        cause.is_on_host = true;
        cause.share_of_growth = NAN;
        cause.site_label = "asked at";
        arrput(cause.shares,
               share_at(run, host->refused_bytes ? host->refused_stack : 0, &report->texts));
    }
    cause.is_cause = true;
    arrins(report->findings, 0, cause);
}

void host_memory_explain(const struct summary *run, struct report *report) {
    const struct host_history *host = &run->host;
    const struct host_sample *last = host->samples;
    struct texts *texts = &report->texts;
    bool was_refused = host->refused_bytes && run->work < host->refused_work + WORK_TO_SURVIVE;
    if (report->has_oom || !(was_refused || (was_full(host) && has_died(run, report))))
        return;
    lead_with_cause(run, report);
    const char *room = last->limit
                           ? text_format(texts, "%s was left of the %s that the job may have there",
                                         BYTES(last->free), BYTES(last->limit))
                           : "what was left there is not known";
    report->has_oom = true;
    report->oom = (struct oom){
        .is_on_host = true,
        .requested = was_refused ? host->refused_bytes : 0,
        .place = place_of(run, was_refused ? host->refused_stack : 0, texts),
        .capacity = last->limit ? (int64_t)last->limit : UNKNOWN,
        .allocated = (int64_t)last->resident,
        .free = last->limit ? (int64_t)last->free : UNKNOWN,
        .cached = UNKNOWN,
        .outside = UNKNOWN,
        .largest_piece = UNKNOWN,
        .cause = report->findings->kind,
        .explanation =
            was_refused ? text_format(texts,
                                      "the driver could not pin that much of the host's memory: "
                                      "%s, and %s was pinned already.",
                                      room, BYTES(run->final.pinned))
                        : text_format(texts,
                                      "the job died with no failed allocation. At the last sample "
                                      "of the host's memory %s, and %s more was taken each second.",
                                      room, BYTES(fmax(last_rate(host), 0)))};
    report->need.text = NULL;
    arrfree(report->changes);
    report->verdict = VERDICT_OOM;
    report->headline = text_format(texts, "Out of host memory, not the card's: %s.",
                                   oom_text(&report->oom, texts));
}
