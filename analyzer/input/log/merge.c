#include "analyzer/input/log/merge.h"

#include <inttypes.h>
#include <time.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/log/oom_events.h"
#include "schema/trace_copy.h"
#include "schema/trace_cursor.h"

// A job can compile for a while before it first uses CUDA, which is when its trace starts.
#define LONGEST_LEAD_NS (600 * (int64_t)NS_PER_SECOND)
#define LONGEST_LAG_NS (5 * (int64_t)NS_PER_SECOND)
#define EVENTS_PER_COMMIT 1000000

struct merge {
    const struct log_sink *sink;
    const struct trace *recorded;
    struct trace_writer *out;
    const struct log_process *chosen[ENGINE_LIMIT];
    uint64_t recorded_compiles[ENGINE_LIMIT];
    uint64_t recorded_ns;
    int64_t start_ns; // of the result, on the logs' clock
    // Added to the logs' rows.
    uint64_t string_offset;
    uint64_t stack_offset;
};

// A trace that does not give its time zone is taken to be from ours.
int64_t merge_local_start_ns(const struct trace *recorded) {
    int64_t start_ns = strtoll(trace_run_value(recorded, RUN_STARTED_UNIX_NS) ?: "0", NULL, 10);
    start_ns = MAX(MIN(start_ns, INT64_MAX / 2), 0);
    const char *offset = trace_run_value(recorded, RUN_UTC_OFFSET);
    struct tm local = {0};
    localtime_r(&(time_t){start_ns / (int64_t)NS_PER_SECOND}, &local);
    return start_ns +
           (offset ? strtol(offset, NULL, 10) % 86400 : local.tm_gmtoff) * (int64_t)NS_PER_SECOND;
}

static void survey_recorded(void *context, const struct event *event) {
    struct merge *merge = context;
    merge->recorded_compiles[event->engine] +=
        event->kind == EVENT_COMPILE && event->outcome == COMPILE_DONE;
    merge->recorded_ns = MAX(merge->recorded_ns, event->time_ns);
}

static bool is_better(const struct merge *merge, const struct log_process *a,
                      const struct log_process *b) {
    uint64_t pid = merge->recorded ? trace_pid(merge->recorded) : 0;
    if (pid && (a->key.pid == pid) != (b->key.pid == pid))
        return a->key.pid == pid;
    return a->compiles > b->compiles;
}

static bool fits_recorded(struct merge *merge, const struct log_process *process) {
    const char *title = framework_of(process->key.engine)->title;
    if (process->compiles <= merge->recorded_compiles[process->key.engine]) {
        ADD_LOG_NOTICE(merge->out, "adds nothing about %s: the trace has those compiles already",
                       title);
    } else if (!process->has_clock) {
        ADD_LOG_NOTICE(merge->out, "of %s has no times, so it was left out. Report on it by itself",
                       title);
    } else if ((int64_t)process->last_ns < merge->start_ns - LONGEST_LEAD_NS ||
               (int64_t)process->first_ns - merge->start_ns >
                   (int64_t)merge->recorded_ns + LONGEST_LAG_NS) {
        ADD_LOG_NOTICE(merge->out,
                       "of %s is from another time than the trace, so it was left out. Check that "
                       "both are from one run",
                       title);
    } else {
        return true;
    }
    return false;
}

static void choose_process(struct merge *merge, enum compile_engine engine) {
    const struct log_process *best = NULL;
    size_t count = 0;
    for (ptrdiff_t i = 0; i < hmlen(merge->sink->processes); i++) {
        const struct log_process *process = &merge->sink->processes[i];
        if (process->key.engine != engine || !process->compiles)
            continue;
        count++;
        best = !best || is_better(merge, process, best) ? process : best;
    }
    if (!best || (merge->recorded && !fits_recorded(merge, best)))
        return;
    merge->chosen[engine] = best;
    if (count > 1)
        ADD_LOG_NOTICE(merge->out, "is from %zu processes. These figures are of %s %" PRIu64, count,
                       best->key.rank ? "rank" : "pid",
                       best->key.rank ? best->key.rank - 1 : best->key.pid);
    if (!merge->recorded && (!merge->start_ns || (int64_t)best->first_ns < merge->start_ns))
        merge->start_ns = (int64_t)best->first_ns;
}

static void copy_tables(struct merge *merge, const struct trace *logged) {
    const struct trace *recorded = merge->recorded;
    if (merge->sink->processes || !oom_reader_found(&merge->sink->failure))
        trace_writer_set_run(merge->out, RUN_COMPILES, "1");
    if (!recorded) {
        trace_writer_set_run(merge->out, RUN_LOG, "1");
        trace_writer_set_run(merge->out, RUN_FINISHED, "1");
        trace_copy_rows(logged, merge->out, 0, 0);
        return;
    }
    trace_copy_tables(recorded, merge->out);
    merge->string_offset = recorded->string_count - 1;
    merge->stack_offset = recorded->stack_count - 1;
    trace_copy_rows(logged, merge->out, (uint32_t)recorded->frame_count - 1,
                    (uint32_t)merge->stack_offset);
}

static uint64_t time_in_result(const struct merge *merge, uint64_t log_ns) {
    return (uint64_t)MAX((int64_t)log_ns - merge->start_ns, 0);
}

static bool next_logged(struct merge *merge, struct trace_cursor *cursor, struct event *event) {
    while (trace_cursor_next(cursor, event)) {
        if (event->kind == EVENT_LOG_LINES && !merge->recorded)
            return true;
        if (!is_compile(event) ||
            merge->chosen[event->engine] != &merge->sink->processes[event->thread])
            continue;
        event->time_ns = time_in_result(merge, event->time_ns);
        event->thread = merge->recorded ? trace_pid(merge->recorded) : 0;
        event->stack += event->stack ? merge->stack_offset : 0;
        for (size_t i = 0; i < COUNT_OF(STRING_FIELDS); i++) {
            uint64_t *row = &event->field[STRING_FIELDS[i]];
            *row += *row ? merge->string_offset : 0;
        }
        return true;
    }
    return false;
}

static bool next_recorded(struct merge *merge, struct trace_cursor *cursor, struct event *event) {
    while (cursor && trace_cursor_next(cursor, event))
        if (!is_compile(event) || !merge->chosen[event->engine])
            return true;
    return false;
}

static bool interleave(struct merge *merge, struct trace_cursor *recorded,
                       struct trace_cursor *logged, struct error *error) {
    struct event own;
    struct event other;
    bool has_own = next_recorded(merge, recorded, &own);
    bool has_other = next_logged(merge, logged, &other);
    for (uint64_t count = 1; has_own || has_other; count++) {
        if (has_own && (!has_other || own.time_ns <= other.time_ns)) {
            trace_writer_add_event(merge->out, &own);
            has_own = next_recorded(merge, recorded, &own);
        } else {
            trace_writer_add_event(merge->out, &other);
            has_other = next_logged(merge, logged, &other);
        }
        if (count % EVENTS_PER_COMMIT == 0 && !trace_writer_commit(merge->out, error))
            return false;
    }
    return true;
}

static bool copy_events(struct merge *merge, const struct trace *logged, struct error *error) {
    struct trace_losses losses[2] = {0};
    struct trace_cursor *cursors[2] = {
        trace_cursor_create(logged, &losses[0], error),
        merge->recorded ? trace_cursor_create(merge->recorded, &losses[1], error) : NULL};
    bool is_done = cursors[0] && (cursors[1] || !merge->recorded) &&
                   interleave(merge, cursors[1], cursors[0], error);
    for (size_t i = 0; i < COUNT_OF(cursors); i++)
        is_done &= !cursors[i] || trace_cursor_destroy(cursors[i], error);
    if (losses[1].damaged_events || losses[1].damaged_chunks)
        trace_writer_add_event(
            merge->out, &(struct event){.kind = EVENT_GAP, .count = losses[1].damaged_events});
    if (!merge->recorded && merge->start_ns)
        trace_writer_add_event(
            merge->out, &(struct event){.kind = EVENT_MARK,
                                        .time_ns = time_in_result(merge, merge->sink->end_ns)});
    return is_done;
}

bool merge_logs(const struct log_sink *sink, const struct trace *logged,
                const struct trace *recorded, struct trace_writer *out, struct error *error) {
    struct merge merge = {.sink = sink, .recorded = recorded, .out = out};
    struct trace_losses losses;
    if (recorded && !trace_scan(recorded, survey_recorded, &merge, &losses, error))
        return false;
    merge.start_ns = recorded ? merge_local_start_ns(recorded) : 0;
    for (enum compile_engine engine = 0; engine < ENGINE_LIMIT; engine++)
        choose_process(&merge, engine);
    copy_tables(&merge, logged);
    if (!copy_events(&merge, logged, error))
        return false;
    // A table of the pool says less than a log of compiles does.
    if (!recorded &&
        (sink->failure.count || (oom_reader_found(&sink->failure) && !sink->processes)))
        oom_events_write(&sink->failure, out,
                         merge.start_ns ? time_in_result(&merge, sink->end_ns) : 0);
    else if (!recorded)
        oom_events_account(&sink->failure, out);
    else if (sink->failure.count)
        ADD_LOG_NOTICE(out, "has an out-of-memory message, which was left out. To read it, report "
                            "on the log by itself");
    return trace_writer_commit(out, error);
}
