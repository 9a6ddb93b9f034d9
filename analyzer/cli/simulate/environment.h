// What a simulated job's environment must have, so that it leaves no mark outside the machine.
#pragma once

#include "analyzer/base/text.h"

// These set our own, for the job to inherit.
void environment_silence_trackers(void);
// As a launcher would, for a command that has none.
void environment_set_rank(uint64_t rank, uint64_t ranks, size_t slot);

// The folders where libraries keep their downloads, which this creates. An stb_ds array.
const char **environment_download_folders(struct texts *texts);
// Where simulated jobs keep compiled code for each other, which no real job reads. NULL if it
// cannot be created.
const char *environment_set_compile_cache(struct texts *texts);
