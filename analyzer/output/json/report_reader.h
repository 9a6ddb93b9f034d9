// From a report's JSON back to the report. The JSON may be anyone's: what is missing reads as
// unknown, and a value of another type is refused.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/report/report.h"
#include "schema/error.h"

// False, with nothing to deinitialize, if it is no report. The error reads on from "the report".
bool report_from_value(yajl_val value, struct report *report, struct error *error);
