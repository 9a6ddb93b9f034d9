// Readings of NVML in step with the events. The difference between two, less the blocks that came
// and went, is what the driver took unseen. They have a budget of time, and past it are left out.
#pragma once

#include "schema/event.h"

void readings_take(enum charge charge);
// At a failure or the exit, however much time the others have taken.
void readings_take_last(void);

// Around a call that may take memory unseen.
void readings_open(enum charge charge);
void readings_close(enum charge charge);
// Before one of many calls in a row, such as those that make a pool of streams. The next reading
// that has no charge of its own takes this one.
void readings_put_off(enum charge charge);

// Around a call that takes or frees a block. No other thread's reading is kept meanwhile.
void readings_hold(void);
void readings_release(void);

// For the monitor thread: samples of the devices and their processes.
void readings_sample(void);
