// The driver calls that matter to readings: those that take memory unseen are read around, and
// those that take or free blocks hold readings off.
#pragma once

#include "tracer/sources/cuda/cupti/cupti_api.h"

void measured_calls_init(void);
bool measured_calls_include(CUpti_CallbackId id);

void measured_calls_enter(CUpti_CallbackId id, const CUpti_CallbackData *call);
void measured_calls_leave(CUpti_CallbackId id);
