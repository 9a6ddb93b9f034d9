#include "analyzer/diagnose/run_facts.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/report/accounting.h"
#include "analyzer/report/named_pools.h"
#include "schema/quantities.h"

#define NOTICE(report, ...) arrput((report)->notices, text_format(&(report)->texts, __VA_ARGS__))

static const char *const STEP_SOURCES[] = {
    [STEPS_RANGE] = "nvtx",
    [STEPS_OPTIMIZER] = "optimizer",
    [STEPS_LINE] = "repetition",
    [STEPS_KERNEL] = "repetition",
    [STEPS_GRAPH] = "repetition",
    [STEPS_ANY_GRAPH] = "repetition",
    [STEPS_ALLOCATION] = "repetition",
};

// A second loop adds to the first's steps only if neither is known to be the training.
static void count_steps(const struct summary *run, struct report *report) {
    enum step_source source = run->loops->source;
    report->step_source = STEP_SOURCES[source];
    report->steps = source == STEPS_NONE ? UNKNOWN : (int64_t)run->loops->steps;
    if (run->loop_count > 1 && source != STEPS_RANGE && source != STEPS_OPTIMIZER &&
        loop_has_steps(last_loop(run)))
        report->steps += (int64_t)last_loop(run)->steps;
}

static int64_t known_if(bool is_known, uint64_t value) {
    return is_known ? (int64_t)value : UNKNOWN;
}

static bool has_compiles(const struct summary *run) {
    return trace_run_value(run->trace, RUN_COMPILES);
}

static void add_totals(const struct summary *run, struct report *report) {
    const struct event_counts *counts = &run->counts;
    bool has_calls = trace_run_value(run->trace, RUN_DRIVER_CALLS);
    bool is_imported = trace_run_value(run->trace, RUN_SOURCE);
    bool has_memory = has_calls || counts->allocations || run->peak.allocated || is_imported;
    bool has_kernels = (is_imported || has_calls) && !trace_lacks(run->trace, LACK_KERNELS);
    report->events = (typeof(report->events)){
        .allocations = known_if(has_memory, counts->allocations),
        .frees = known_if(has_memory, counts->frees),
        .kernels = known_if(has_kernels, counts->of_kind[EVENT_LAUNCH]),
        .kernel_times = known_if(has_kernels, counts->of_kind[EVENT_KERNEL_TIME]),
        .copies = known_if(has_kernels, counts->of_kind[EVENT_COPY]),
        .memsets = known_if(has_kernels, counts->of_kind[EVENT_MEMSET]),
        .ranges = (int64_t)counts->of_kind[EVENT_RANGE_BEGIN],
        .graph_launches = known_if(has_kernels, counts->of_kind[EVENT_GRAPH_LAUNCH]),
        .graph_updates =
            known_if(has_calls && has_compiles(run), counts->of_kind[EVENT_GRAPH_UPDATE]),
        .dropped = (int64_t)(counts->dropped + counts->times_dropped + run->losses.damaged_events),
        .retries = known_if(has_calls, run->failures.retries),
    };
    report->memory = (typeof(report->memory)){
        .peak_allocated = known_if(has_memory, run->peak.allocated),
        .final_allocated = known_if(has_memory, run->final.allocated),
        .peak_reserved = known_if(has_memory, run->peak.reserved),
        .final_reserved = known_if(has_memory, run->final.reserved),
        .peak_framework_library = known_if(has_calls, run->peak.framework_library),
        .peak_pinned = known_if(has_calls, run->peak.pinned),
        .final_host = known_if(run->last_host_bytes, run->last_host_bytes),
    };
}

static double seconds_if_known(uint64_t count, uint64_t duration_ns) {
    return count && !duration_ns ? NAN : (double)duration_ns / NS_PER_SECOND;
}

static void add_compiles(const struct summary *run, struct report *report) {
    const struct compiles *compiles = &run->compiles;
    report->compiles.count = known_if(has_compiles(run), arrlenu(compiles->ticks));
    report->compiles.graph_ids = known_if(has_compiles(run), compiles->graphs);
    report->compiles.seconds =
        has_compiles(run) ? seconds_if_known(arrlenu(compiles->ticks), compiles->duration_ns) : NAN;
    for (enum compile_engine engine = 1; engine < ENGINE_LIMIT; engine++) {
        struct engine_total total = compiles->engines[engine];
        if (total.count)
            arrput(report->compiles.engines,
                   ((struct engine_summary){framework_of(engine)->key, (int64_t)total.count,
                                            seconds_if_known(total.count, total.duration_ns)}));
    }
}

static struct device_summary summarize_device(const struct summary *run, uint32_t id,
                                              struct texts *texts) {
    const struct device *device = &run->trace->devices[id];
    const struct device_history *history = &run->devices[id];
    return (struct device_summary){
        .id = id,
        .name = text_format(texts, "%s",
                            device->name
                                ?: run->is_on_cpu ? "CPU"
                                                  : ""),
        .capacity = known_if(device->total_bytes, device->total_bytes),
        .peak_allocated = (int64_t)history->peak_allocated,
        .peak_reserved = (int64_t)history->peak_reserved,
        .outside = known_if(history->outside.sample_count, outside_bytes(&history->outside)),
    };
}

// PyTorch's own word for its segments is better than their sum, and there even with no CUPTI.
static struct pool_summary summarize_pool(const struct summary *run, struct pool_history pool,
                                          struct texts *texts) {
    static const char *const KINDS[] = {
        [POOL_HOOKED] = "hooked", [POOL_ANNOTATED] = "annotated", [POOL_SAMPLED] = "sampled"};
    const struct snapshot *end = snapshot_at(run, pool.device, MOMENT_END);
    if (pool.account == ACCOUNT_POOL) {
        pool.peak_reserved = run->devices[pool.device].peak_in_torch_segments;
        pool.final_reserved = end ? end->usage.bytes[ACCOUNT_SEGMENT] : 0;
    }
    bool is_on_device = pool.location == LOCATION_ON_DEVICE;
    bool has_history = !trace_lacks(run->trace, LACK_HISTORY);
    bool has_allocated = !trace_lacks(run->trace, LACK_ALLOCATED);
    bool has_reserved = pool.peak_reserved && !trace_lacks(run->trace, LACK_RESERVED);
    return (struct pool_summary){
        .id = known_if(pool.id, pool.id),
        .name = text_format(texts, "%s", run->trace->strings[pool.name]),
        .kind = KINDS[pool.kind],
        .location = is_on_device ? "device" : "host",
        .device = known_if(is_on_device, pool.device),
        .peak_allocated = known_if(has_allocated && has_history, pool.peak_allocated),
        .final_allocated = known_if(has_allocated, pool.final_allocated),
        .peak_reserved = known_if(has_reserved && has_history, pool.peak_reserved),
        .final_reserved = known_if(has_reserved, pool.final_reserved),
    };
}

static void add_server_pools(const struct summary *run, uint32_t device, struct report *report) {
    for (enum server_pool pool = SERVER_NONE + 1; pool < SERVER_POOL_LIMIT; pool++) {
        struct pool_bytes peak =
            server_pool_bytes(run, snapshot_at(run, device, MOMENT_PEAK), pool);
        struct pool_bytes end = server_pool_bytes(run, snapshot_at(run, device, MOMENT_END), pool);
        if (peak.reserved || end.reserved)
            arrput(report->pools,
                   ((struct pool_summary){
                       UNKNOWN, SERVER_POOL_NAMES[pool], "server", "device", device,
                       (int64_t)MAX(peak.allocated, end.allocated), (int64_t)end.allocated,
                       (int64_t)MAX(peak.reserved, end.reserved), (int64_t)end.reserved}));
        if (pool == SERVER_KV_CACHE && (peak.allocated || end.allocated) &&
            !run->contents.is_simulation)
            NOTICE(report,
                   "The server takes its KV cache of %s as it starts, on purpose. Its size is set "
                   "by gpu_memory_utilization in vLLM, and by mem_fraction_static in SGLang.",
                   as_bytes((double)MAX(peak.allocated, end.allocated)).text);
    }
}

static void add_notices(const struct summary *run, struct report *report) {
    const struct trace_losses *losses = &run->losses;
    for (size_t i = 0; i < run->trace->notice_count; i++)
        NOTICE(report, "%s%s.",
               report->source || report->rows ||
                       starts_with(run->trace->notices[i], LOG_NOTICE_START)
                   ? ""
                   : "While recording: ",
               without_secrets(run->trace->notices[i], &report->texts));
    if (run->is_on_cpu)
        NOTICE(report,
               "No GPU was used, so these figures are of the framework's tensors on the CPU.");
    if (run->counts.of_kind[EVENT_POOL_SAMPLE])
        NOTICE(report, "The framework's pool was sampled. Its blocks here stand for the rises "
                       "between samples, and its true peak may be higher.");
    if (run->has_folds)
        NOTICE(
            report,
            "To keep the trace within its budget, the detail from %.0f s to %.0f s was folded into "
            "sums. Growth and peaks are still known there; single kernels and short-lived blocks "
            "are not.",
            (double)run->first_folded_ns / NS_PER_SECOND,
            (double)run->last_folded_ns / NS_PER_SECOND);
    const char *stop = trace_run_value(run->trace, RUN_STOPPED) ?: "";
    if (strcmp(stop, STOPPED_BY_EXEC) == 0)
        NOTICE(report, "The job called exec, so this trace ends there.");
    else if (!report->is_finished && !run->contents.is_simulation && !*stop &&
             !losses->missing_bytes && !trace_run_value(run->trace, RUN_KILLED))
        NOTICE(report, NOT_CLOSED ", so its last second may be missing. The job is "
                                  "still running, died of a signal, or could no longer write it.");
    if (run->counts.dropped)
        NOTICE(report, "%s events were dropped while recording, so the figures are not exact.",
               as_count(run->counts.dropped).text);
    if (run->counts.times_dropped)
        NOTICE(report, "CUPTI dropped %s records of kernel times and pool sizes.",
               as_count(run->counts.times_dropped).text);
    if (losses->missing_bytes)
        NOTICE(report, "The file is truncated: its last %s byte%s missing, %s.",
               as_count(losses->missing_bytes).text, losses->missing_bytes == 1 ? " is" : "s are",
               losses->damaged_chunks || losses->damaged_events
                   ? "and the end of the run with that. Copy it again"
                   : "but all its events were read");
    else if (losses->damaged_chunks && !losses->damaged_events)
        NOTICE(report, "The trace has %s damaged chunk%s (%s), whose events are missing.",
               as_count(losses->damaged_chunks).text, plural(losses->damaged_chunks),
               losses->first_damage.message);
    else if (losses->damaged_chunks)
        NOTICE(report, "The trace has %s damaged chunk%s (%s); %s events are missing.",
               as_count(losses->damaged_chunks).text, plural(losses->damaged_chunks),
               losses->first_damage.message, as_count(losses->damaged_events).text);
    else if (losses->damaged_events)
        NOTICE(report, "%s damaged events were left out.", as_count(losses->damaged_events).text);
    if (losses->skipped.events || losses->skipped.columns)
        NOTICE(report, "A newer vramtrace wrote this trace; %s events and %s columns were skipped.",
               as_count(losses->skipped.events).text, as_count(losses->skipped.columns).text);
    if (run->counts.disagreements && !run->counts.dropped && !losses->damaged_events)
        NOTICE(report, "Some allocations or frees were not seen, so the figures are not exact.");
    if (run->failures.retries)
        NOTICE(report, "The card was full %s time%s, and the pool emptied its cache and went on.",
               as_count(run->failures.retries).text, plural(run->failures.retries));
    if (run->failures.survived)
        NOTICE(report, "The job carried on after at least %s failed allocation%s.",
               as_count(run->failures.survived).text, plural(run->failures.survived));
}

static int64_t count_called(const struct trace *trace, const char *key) {
    uint64_t count;
    return parse_count(trace_run_value(trace, key) ?: "", &count) && count <= INT64_MAX
               ? (int64_t)count
               : 0;
}

// Its paths are given from the working folder, as those of source lines are.
static const char *command_of(const struct trace *trace, struct texts *texts) {
    const char *folder = text_format(texts, "%s/", trace_run_value(trace, RUN_DIRECTORY) ?: "");
    char *command = (char *)without_secrets(trace_run_value(trace, RUN_COMMAND) ?: "", texts);
    size_t size = strlen(folder);
    for (char *at = command; size > strlen("//") && (at = strstr(at, folder));)
        if (at == command || strchr(" =", at[-1]))
            memmove(at, at + size, strlen(at + size) + 1);
        else
            at++;
    return command;
}

void run_facts_add(const struct summary *run, struct report *report) {
    const struct trace *trace = run->trace;
    report->command = command_of(trace, &report->texts);
    if (trace_run_value(trace, RUN_SOURCE))
        report->source = text_format(&report->texts, "%s", trace_run_value(trace, RUN_SOURCE));
    report->host = text_format(&report->texts, "%s", trace_run_value(trace, RUN_HOST) ?: "");
    report->rows = count_called(trace, RUN_ROWS);
    report->rows_not_understood = count_called(trace, RUN_ROWS_NOT_UNDERSTOOD);
    uint64_t rank;
    bool has_rank = parse_count(trace_run_value(trace, RUN_RANK) ?: "", &rank) && rank <= INT32_MAX;
    report->rank = has_rank ? (int64_t)rank : UNKNOWN;
    report->seconds = (double)run->duration_ns / NS_PER_SECOND;
    report->is_simulated = trace_run_value(trace, RUN_SIMULATED);
    report->is_on_cpu = run->is_on_cpu;
    report->is_finished = trace_run_value(trace, RUN_FINISHED);
    report->was_stopped = *(trace_run_value(trace, RUN_STOPPED) ?: "");
    count_steps(run, report);
    add_totals(run, report);
    add_compiles(run, report);
    for (uint32_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (trace->devices[id].name || run->devices[id].peak_reserved)
            arrput(report->devices, summarize_device(run, id, &report->texts));
    FOR_EACH (pool, run->pools)
        arrput(report->pools, summarize_pool(run, *pool, &report->texts));
    FOR_EACH (device, report->devices)
        add_server_pools(run, device->id, report);
    accounting_add_ledgers(run, run->failures.is_pending ? &run->failures.last : NULL, report);
    if (run->failures.is_pending)
        post_mortem_add(run, &run->failures.last, report);
    add_notices(run, report);
}
