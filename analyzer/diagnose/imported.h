// What a report must not claim when it was made from another tool's file.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

// Why that file cannot show that memory is stable; NULL if it can.
const char *imported_doubt(const struct summary *run, struct report *report);

// Where no verdict can be given, says at least whose blocks were alive at the end.
void imported_add_largest(const struct summary *run, struct report *report);

// Takes out the figures that the file could not give. The last thing done to a report.
void imported_trim(const struct summary *run, struct report *report);
