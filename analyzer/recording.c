#include "analyzer/recording.h"

#include "analyzer/support/containers.h"
#include "analyzer/support/meter.h"

bool recording_read(struct recording *recording, struct input input, struct wishes wishes,
                    struct error *error) {
    meter_stage("reading");
    *recording =
        (struct recording){.path = input.trace ?: input.logs[0], .trace = input_open(input, error)};
    if (!recording->trace)
        return false;
    recording->sites = sites_create(recording->trace);
    recording->replays = zeroed_array(MAX_PHASES, sizeof *recording->replays);
    meter_stage("finding the steps");
    bool is_read = survey_trace(recording->trace, recording->sites, &recording->survey, error);
    meter_stage("replaying");
    for (size_t i = 0; i < recording->survey.phase_count && is_read; i++)
        is_read = replay_phase(&recording->replays[i], recording->trace, recording->sites,
                               &recording->survey, i, wishes, error);
    return is_read;
}

void recording_deinit(struct recording *recording) {
    for (size_t i = 0; recording->replays && i < MAX_PHASES; i++)
        replay_deinit(&recording->replays[i]);
    free(recording->replays);
    survey_deinit(&recording->survey);
    free(recording->sites);
    trace_close(recording->trace);
}

bool recording_has_blocks(const struct recording *recording, struct error *error) {
    return recording->replays->peak.allocated ||
           fail(error, "%s has no blocks of device memory in it", recording->path);
}
