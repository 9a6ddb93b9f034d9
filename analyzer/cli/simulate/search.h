// `simulate --largest`: the job, with each value in its command.
#pragma once

#include "analyzer/cli/simulate/tries.h"
#include "analyzer/predict/largest.h"

// `option` is NAME or NAME=LOW..HIGH. The caller deinitializes the search in any case.
bool search_init(struct search *search, const char *option, char **command, struct error *error);

// Gives the answer for the largest value that fits, or else the least; NULL if there is none.
yajl_val search_run(struct search *search, char **command, struct runner *runner,
                    struct error *error);
