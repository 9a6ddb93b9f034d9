// Where each stream's and each pool's memory lies, since a stream-ordered allocation names only
// those. They need not be on the current context's device, and a pool may be on the host.
#pragma once

#include <stdint.h>

// Besides the numbers of devices.
enum {
    LOCATION_UNKNOWN = 0xfd,
    LOCATION_MANAGED,
    LOCATION_HOST
};

// These take no lock. With thousands of handles an old one may be forgotten.
void locations_set(const void *handle, uint32_t location);
uint32_t locations_get(const void *handle);
