// Follows a path through the job's view, a name at a time, as the kernel would through the real
// one.
#pragma once

#include "analyzer/sandbox/base/call.h"
#include "analyzer/sandbox/files/view.h"

// Only the last name may be missing. `folder` is a descriptor of the thread's, or AT_FDCWD.
int lookup_path(const struct tracee *tracee, int folder, const char *path, bool follows_link,
                struct place *place);
// What a descriptor is open on. A pipe, or a file with no name, counts as kept.
int lookup_descriptor(const struct tracee *tracee, int descriptor, struct place *place);

// A call whose path is empty or NULL is about its descriptor. This gives ABOUT_DESCRIPTOR for that.
#define ABOUT_DESCRIPTOR 1
int lookup_argument(const struct tracee *tracee, struct path_argument argument, bool follows_link,
                    struct place *place);
// Has the kernel use `place->real`. Gives PROCEED, or a negative errno.
int64_t lookup_redirect(struct tracee *tracee, struct path_argument argument,
                        const struct place *place);

// Whether the user gave the job that file to write to, as its stdout or another descriptor.
bool lookup_is_output(const struct stat *status);
// An stb_ds array of those descriptors. The first call must come before we open any.
const int *lookup_outputs(void);
