// Which groups of compiles go on after warm-up, and which growing sites are theirs.
//
// Compiles are one graph's if they have the same engine, name and line. A compile inside another,
// the load of its result and an autotuner's further tries are part of it. Progress is the job's
// work on the device, or a log's other lines, or else the clock less the time spent compiling.
#pragma once

#include "analyzer/engine/summary/summary.h"

// A first compile, one for a last short batch and two for evaluation are ordinary.
#define LEAST_COMPILES 5

struct recompilation {
    const struct loop *loop;
    const struct compile_group *compiles;
    enum cause cause;
    bool is_coming; // at the end of its loop
    struct rise *rises;
};

// Adds this loop's recompilations to an stb_ds array. Returns the longest compiles that stopped, or
// NULL.
const struct compile_group *recompilations_find(const struct loop *loop,
                                                struct recompilation **recompilations);

// The recompilation whose compiles make what this site keeps, or NULL.
struct recompilation *recompilation_of_site(const struct loop *loop,
                                            struct recompilation *recompilations, uint32_t site);
