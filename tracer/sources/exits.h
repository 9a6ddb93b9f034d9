// The ways out of a process that run no exit handler: _exit, by which every forked multiprocessing
// worker ends, and exec. Each would lose the events since the last commit.
#pragma once

#include "tracer/modules.h"

void exits_attach(const struct module *module, void *handle);
