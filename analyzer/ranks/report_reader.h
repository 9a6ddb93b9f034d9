// From a report's JSON back to the report. The JSON may be anyone's: what is missing, or of another
// type, reads as unknown.
#pragma once

#include <jansson.h>

#include "analyzer/report.h"

// False, with nothing to deinitialize, if it is no report.
bool report_from_value(const json_t *value, struct report *report);
