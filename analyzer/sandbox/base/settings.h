// What the sandbox was asked for. Every path is absolute, and has no links in it.
#pragma once

#include <stdbool.h>

// A folder where a library keeps its downloads.
struct download_folder {
    const char *path;
    const char *staging; // gets what the job writes there; on the same disk, as downloads are large
};

struct settings {
    const char *scratch; // the job really writes there, and it holds the copies of changed files
    const char *notes;
    const char **kept;                 // an stb_ds array of other folders that are really written
    struct download_folder *downloads; // an stb_ds array
    bool keeps_all_files;
    bool allows_network;
};

extern struct settings settings;
