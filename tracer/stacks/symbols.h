// Names and lines for native code. For the writer thread only.
#pragma once

#include "schema/tables.h"

#define SYMBOLS_MAX_INLINED 8

// The frames that a return address stands for, from the innermost out: several where calls were
// inlined, and none inside the tracer, CUPTI or the driver. Their text lasts until the next call.
uint32_t symbols_describe(uint64_t return_address, struct frame frames[SYMBOLS_MAX_INLINED]);
