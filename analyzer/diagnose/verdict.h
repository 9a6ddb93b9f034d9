// The one word for the run, the sentences that open its report, and when the card will be full.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

void conclude(const struct evidence *evidence, struct report *report);

// For a leak to have shown itself.
bool is_too_short(const struct evidence *evidence);
