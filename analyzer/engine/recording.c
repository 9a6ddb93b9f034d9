#include "analyzer/engine/recording.h"

#include "analyzer/base/meter.h"
#include "analyzer/base/text.h"
#include "schema/clock.h"

static bool start(struct recording *recording, struct trace *trace,
                  const struct engine_options *options, struct error *error) {
    *recording =
        (struct recording){.trace = trace, .losses = zeroed_array(1, sizeof *recording->losses)};
    recording->cursor = trace ? trace_cursor_create(trace, recording->losses, error) : NULL;
    recording->engine = recording->cursor ? engine_create(trace, options) : NULL;
    return recording->engine;
}

static bool stop(struct recording *recording, struct error *error) {
    bool is_read = !recording->cursor || trace_cursor_destroy(recording->cursor, error);
    engine_destroy(recording->engine);
    recording->cursor = NULL;
    recording->engine = NULL;
    return is_read;
}

// Says whether it stopped for lack of time.
static bool read_on(struct recording *recording, const char *path, uint64_t deadline_ns) {
    bool is_late = false;
    for (const struct event_batch *batch;
         !is_late && (batch = trace_cursor_next_batch(recording->cursor));) {
        engine_feed(recording->engine, batch);
        is_late = clock_now() > deadline_ns;
    }
    if (deadline_ns == UINT64_MAX || trace_run_value(recording->trace, RUN_FINISHED))
        engine_end_input(recording->engine);
    summary_destroy(recording->summary);
    recording->summary = engine_summarize(recording->engine);
    recording->summary->path = path;
    recording->summary->losses = *recording->losses;
    return is_late;
}

static bool check_moments(const struct summary *summary, struct error *error) {
    for (size_t i = 0; i < arrlenu(summary->contents.moments); i++) {
        struct requested_moment request = summary->contents.moments[i];
        if (summary->have_come[i])
            continue;
        if (!request.is_step)
            return fail(error, "--at %g s is past the run's end, at %.3f s",
                        (double)request.time_ns / NS_PER_SECOND,
                        (double)summary->duration_ns / NS_PER_SECOND);
        if (!loop_has_steps(summary->loops))
            return fail(error, "the run has no steps. Give --at a time, such as 2.5s");
        return fail(error, "--at step %s is past the run's last, %s", as_count(request.step).text,
                    as_count(summary->loops->steps).text);
    }
    return true;
}

bool recording_read(struct recording *recording, struct input input, struct engine_options options,
                    struct error *error) {
    meter_stage("reading");
    if (!start(recording, input_open(input, error), &options, error))
        return false;
    meter_stage("analyzing");
    read_on(recording, input.trace ?: input.logs[0], UINT64_MAX);
    return stop(recording, error) && check_moments(recording->summary, error);
}

void recording_deinit(struct recording *recording) {
    stop(recording, &(struct error){0});
    summary_destroy(recording->summary);
    trace_close(recording->trace);
    free(recording->losses);
    *recording = (struct recording){0};
}

bool recording_follow(struct recording *recording, const char *path, struct engine_options options,
                      uint64_t time_ns, bool *is_behind, struct error *error) {
    uint64_t deadline_ns = clock_now() + time_ns;
    options.contents.is_followed = true;
    // Another tool's file, or a copy, can only be read again whole. So can a trace that was
    // replaced.
    if (!recording->cursor || !trace_is_at(recording->trace, path) ||
        !trace_cursor_can_go_on(recording->cursor) ||
        (!*is_behind && !trace_refresh(recording->trace, error))) {
        recording_deinit(recording);
        *error = (struct error){""};
        if (!start(recording, input_open_to_follow(path, error), &options, error))
            return false;
    }
    *is_behind =
        read_on(recording, path, trace_is_at(recording->trace, path) ? deadline_ns : UINT64_MAX);
    if (trace_cursor_was_overtaken(recording->cursor))
        return *is_behind = true;
    return trace_cursor_can_go_on(recording->cursor) || stop(recording, error);
}

bool recording_has_blocks(const struct recording *recording, struct error *error) {
    return recording->summary->peak.allocated ||
           fail(error, "%s has no blocks of device memory in it", recording->summary->path);
}
