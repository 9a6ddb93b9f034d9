// Finds a libcupti. Two in one process fight over the driver, so one already loaded comes first.
#pragma once

#include "schema/error.h"

// A handle for dlsym, or NULL.
void *cupti_search(struct error *error);
