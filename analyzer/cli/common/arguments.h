// From the files and folders that a command names to inputs.
#pragma once

#include "analyzer/base/text.h"
#include "analyzer/engine/recording.h"

// Adds a file to an stb_ds array, or the traces and summaries in a folder and in its own folders.
bool add_inputs(char *argument, char ***paths, struct texts *texts, struct error *error);

// Recordings, and the logs to lay beside them. Both are stb_ds arrays.
struct arguments {
    char **paths;
    char **logs;
    bool has_folder;
    struct texts texts;
};

// The caller deinitializes them whether or not this succeeds.
bool arguments_read(struct arguments *arguments, char **words, struct error *error);
void arguments_deinit(struct arguments *arguments);

// One recording or log. The caller frees `logs`.
struct input input_of_argument(char *path);
// One recording or log. The caller deinitializes the recording whether or not this succeeds.
bool read_argument(char *path, struct summary_contents contents, struct recording *recording,
                   struct error *error);
