// A throw-away view of the filesystem: the process sees every file, and what it writes goes to
// overlays that end with it.
#pragma once

#include "schema/error.h"

struct sandbox {
    const char *scratch; // an empty folder that is really written to, and gets the overlays' files
    const char **caches; // stb_ds arrays of other such folders: the usual places for downloads,
    const char **kept;   // and those that the user has named
};

// For a process with one thread. If it fails, the process must end.
bool sandbox_enter(const struct sandbox *sandbox, struct error *error);
