// Puts a simulated job inside the `sandbox` program, and sees that the job's files are removed
// however we end.
#pragma once

#include <sys/types.h>

#include "analyzer/base/text.h"
#include "schema/error.h"

struct sandbox {
    const char **kept; // an stb_ds array of folders that the job really writes to
    bool keeps_all_files;
    bool allows_network;

    const char **command; // an stb_ds array, to which the job's own is to be added
    pid_t cleaner;
    int cleaner_pipe; // the program must inherit it
};

// Everything in `scratch` is removed in the end, and the folder too. The caller deinitializes the
// sandbox in any case.
bool sandbox_init(struct sandbox *sandbox, const char *scratch, const char *notes_path,
                  struct texts *texts, struct error *error);
void sandbox_deinit(struct sandbox *sandbox);
