// An input, read through: what every command starts from.
#pragma once

#include "analyzer/import/input.h"
#include "analyzer/replay/replay.h"

struct recording {
    const char *path;
    struct trace *trace;
    struct site *sites;
    struct survey survey;
    struct replay *replays; // one for each of the survey's phases
};

// The caller deinitializes it whether or not this succeeds.
bool recording_read(struct recording *recording, struct input input, struct wishes wishes,
                    struct error *error);
void recording_deinit(struct recording *recording);

// Fails, naming the input, if nothing in it counts as allocated.
bool recording_has_blocks(const struct recording *recording, struct error *error);
