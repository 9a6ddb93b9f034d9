// The one word for the run, the sentences that open its report, and when the card will be full.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

void conclude(const struct evidence *evidence, struct report *report);
