// The job's side of schema/inspection.h.
#pragma once

#include "schema/inspection.h"

// On the writer's thread, once the trace exists.
void inspection_page_create(const char *path);
// NULL until then, or if the system has no memfd.
struct inspection *inspection_page(void);
