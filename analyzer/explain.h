// From its input to a report: survey, replay, diagnose, conclude.
#pragma once

#include "analyzer/recording.h"
#include "analyzer/report.h"

void explain_recording(const struct recording *recording, struct report *report);

// The same, keeping the recording. The caller deinitializes both whether or not this succeeds.
bool explain_and_keep(struct input input, const struct wished_moment *moments,
                      struct recording *recording, struct report *report, struct error *error);

// `moments` is an stb_ds array of those at which a ledger is wanted too. The caller deinitializes
// the report whether or not this succeeds.
bool explain(struct input input, const struct wished_moment *moments, struct report *report,
             struct error *error);
