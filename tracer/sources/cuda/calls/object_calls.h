// Streams and modules, which hold device memory that no allocation shows.
#pragma once

#include "schema/event.h"
#include "tracer/sources/cuda/cupti/cupti_api.h"

// `kind` is EVENT_OBJECT_CREATE or EVENT_OBJECT_DESTROY.
void object_record(enum event_kind kind, enum object_type type, CUcontext context,
                   const void *handle);
