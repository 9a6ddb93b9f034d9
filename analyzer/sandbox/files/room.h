// How much of the scratch folder's disk the job's large files may take: a quarter of what was free.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A smaller file is simply copied and written whole.
#define LARGE_FILE (16LL << 20)

void room_init(void);
bool room_is_left(int64_t bytes);
