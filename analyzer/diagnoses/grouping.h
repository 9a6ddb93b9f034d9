// Puts together the growing makers that have one cause: those on one line, and those that began
// together and have one holder or are part of one computation.
#pragma once

#include "analyzer/diagnoses/growth.h"

// Both arrays are stb_ds's.
struct group *grouping_make(const struct replay *replay, const struct grower *growers);
