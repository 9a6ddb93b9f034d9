#include "analyzer/cli/common/analysis.h"

#include "analyzer/diagnose/explain.h"

bool analysis_make(struct analysis *analysis, struct input input, struct summary_contents contents,
                   struct error *error) {
    analysis->report = (struct report){0};
    bool is_read = recording_read(&analysis->recording, input,
                                  (struct engine_options){.contents = contents}, error);
    if (is_read)
        explain(analysis->recording.summary, &analysis->report);
    return is_read;
}

void analysis_deinit(struct analysis *analysis) {
    report_deinit(&analysis->report);
    recording_deinit(&analysis->recording);
}
