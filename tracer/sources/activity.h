// CUPTI's activity records: when each kernel ran, how large stream-ordered pools are, and how long
// the driver spent compiling. They come late and out of order.
#pragma once

#include <stdbool.h>

void activity_start(void);
// Takes our last records and switches ours off, for another tool. False if we had already stopped.
bool activity_hand_over(void);
// After a fatal error, when any further call would start CUPTI again.
void activity_abandon(void);

// Never from a callback. The last one also takes the records that are not complete.
void activity_flush(bool is_last);
