// When the helper looks at the job's objects. A function's variables are gone by the exit, so it
// looks while the job runs: ever more seldom, and only while the job's memory is rising.
#pragma once

#include <stdint.h>

// A framework is there whose tensors the helper can find.
void looks_start(void);

// A block came or went: by its bytes, or by 1 where a free does not give them.
void looks_follow(int64_t change);

int64_t looks_live_blocks(void);

// As soon as it is safe, as after a failure.
void looks_ask(void);
