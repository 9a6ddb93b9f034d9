// The writer's record of which key is which row, and the making of rows for new keys, with their
// symbols and source lines. It lasts as long as the process.
#pragma once

#include "tracer/core/writer/writer.h"

extern const struct catalog CATALOG;
