// Finds a libcupti that suits the job and the driver.
#pragma once

#include "schema/error.h"

enum cupti_answer {
    CUPTI_TAKEN,
    CUPTI_UNSUITABLE, // another release may do
    CUPTI_REFUSED     // no release would
};

// Gets a handle from dlopen, and leaves the reason in `error` unless it takes it.
typedef enum cupti_answer cupti_trial(void *library, struct error *error);

// Offers each one found, the likeliest first, until one is taken or refused.
bool cupti_search(cupti_trial *try_library, struct error *error);
