// Puts together the growing sites that have one cause: those on one line or with one holder, and
// those that began together and are part of one computation.
#pragma once

#include "analyzer/diagnose/growth/growth.h"

// Both arrays are stb_ds's.
struct group *grouping_make(const struct loop *loop, const struct rise *rises);
