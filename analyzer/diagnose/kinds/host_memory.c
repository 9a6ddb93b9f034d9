#include "analyzer/diagnose/kinds/host_memory.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/ending.h"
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

static bool was_refused(const struct summary *run) {
    return run->host.refused_bytes && run->work < run->host.refused_work + WORK_TO_SURVIVE;
}

bool host_ran_out(const struct summary *run, const struct report *facts) {
    return !run->failures.is_pending &&
           (was_refused(run) || (was_full(&run->host) && has_died(run, facts)));
}

void diagnose_host_memory(const struct evidence *evidence, struct findings *found) {
    const struct summary *run = evidence->run;
    const struct host_history *host = &run->host;
    if (!host_ran_out(run, evidence->facts))
        return;
    struct finding finding =
        steady_finding(0, (double)MIN(host->samples->resident, host->samples->limit ?: UINT64_MAX) +
                              (double)host->refused_bytes);
    finding.standing = STANDING_LAST_RESORT;
    finding.summary = "The job needs more of the host's memory than it can have";
    finding.evidence = text_format(
        found->texts, "%s resident at the last sample, with its mapped files; %s pinned",
        BYTES(host->samples->resident), BYTES(run->final.pinned));
    finding.confidence = "medium";
    finding.fix = fix_for(run);
    finding.is_on_host = true;
    finding.site_label = "asked at";
    arrput(finding.shares,
           share_at(run, host->refused_bytes ? host->refused_stack : 0, found->texts));
    arrput(found->all, finding);
}

struct oom host_failure(const struct summary *run, struct texts *texts) {
    const struct host_history *host = &run->host;
    const struct host_sample *last = host->samples;
    bool is_refusal = was_refused(run);
    const char *room = last->limit
                           ? text_format(texts, "%s was left of the %s that the job may have there",
                                         BYTES(last->free), BYTES(last->limit))
                           : "what was left there is not known";
    return (struct oom){
        .is_on_host = true,
        .requested = is_refusal ? host->refused_bytes : 0,
        .place = place_of(run, is_refusal ? host->refused_stack : 0, texts),
        .capacity = last->limit ? (int64_t)last->limit : UNKNOWN,
        .allocated = (int64_t)last->resident,
        .free = last->limit ? (int64_t)last->free : UNKNOWN,
        .cached = UNKNOWN,
        .outside = UNKNOWN,
        .largest_piece = UNKNOWN,
        .explanation =
            is_refusal ? text_format(texts,
                                     "the driver could not pin that much of the host's memory: "
                                     "%s, and %s was pinned already.",
                                     room, BYTES(run->final.pinned))
                       : text_format(texts,
                                     "the job died with no failed allocation. At the last sample "
                                     "of the host's memory %s, and %s more was taken each second.",
                                     room, BYTES(fmax(last_rate(host), 0)))};
}
