// CUPTI's activity records: when each kernel ran, how large stream-ordered pools are, and how long
// the driver spent compiling. They come late and out of order.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void activity_start(void);
// Takes our last records and switches ours off, for another tool. False if we had already stopped.
bool activity_hand_over(void);
// Once CUPTI has shut down, when any further call would start it again. False if we had stopped.
bool activity_abandon(void);

// The job has used a stream-ordered pool or the driver's compiler, so there are records worth a
// flush.
void activity_expect_records(void);

// Never from a callback. It does nothing unless records are awaited. The last one also takes those
// that are not complete.
void activity_flush(bool is_last);

// The call with this id was recorded as a compile, so the driver's own record of it is left out.
void activity_note_compile(uint32_t correlation);
