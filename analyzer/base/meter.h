// Says on stderr how far the work has got, once it has taken a second. A terminal gets one line
// that is rewritten; anything else gets a line every ten seconds. It is silent until started.
#pragma once

#include <stdbool.h>

bool meter_is_wanted(void);
void meter_start(void);
void meter_stop(void);

// What the work is now, such as "replaying". The text must last.
void meter_stage(const char *stage);
// How much of the stage is done: from 0 to 1, or negative if that is not known.
void meter_show(double share);
// Before anything else is printed.
void meter_clear(void);
