// Changes to the job's view, each allowed only if the real one would be.
#pragma once

#include "analyzer/sandbox/files/view.h"

// Readies `place->real` to be created.
int change_prepare_new(const struct place *place);
// Gives an original file, link or folder a copy, which becomes `place->real`.
int change_copy(struct place *place, bool needs_contents);

int change_remove(const struct place *place, bool is_folder);
int change_rename(struct place *from, const struct place *to);
