// Counts a block or an object that outlived its step, with its uses and the compile that it came
// with.
#pragma once

#include "analyzer/engine/memory/live_block.h"

// For an object, `survivor` has only its site, its birth and its compile.
void survivors_add(struct site *sites, const struct live_block *survivor,
                   const struct compile_tracker *compiles, const struct step_start *steps);
void survivors_clear(struct site *sites);
