// Lists a folder in which the job has changed something.
#pragma once

#include "analyzer/sandbox/base/call.h"

int64_t listing_read(struct tracee *tracee, const struct call *call);
