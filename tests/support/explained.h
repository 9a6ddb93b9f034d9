// An input's report, as `analyzer report` would make it.
#pragma once

#include "analyzer/diagnose/explain.h"
#include "analyzer/engine/recording.h"

// The caller deinitializes the report whether or not this succeeds.
static inline bool explain_input(struct input input, struct report *report, struct error *error) {
    struct recording recording;
    *report = (struct report){0};
    bool is_read = recording_read(&recording, input,
                                  (struct engine_options){.contents.shows_job_data = true}, error);
    if (is_read)
        explain(recording.summary, report);
    recording_deinit(&recording);
    return is_read;
}
