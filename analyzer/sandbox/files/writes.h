// Keeps the job's large files off the disk. Zeros, which are all that the simulated card holds,
// become holes. So does other data once there is no room, which matters only if it is read back.
#pragma once

#include "analyzer/sandbox/base/call.h"
#include "analyzer/sandbox/files/view.h"

int64_t writes_write(struct tracee *tracee, const struct call *call);
int64_t writes_allocate(struct tracee *tracee, const struct call *call);
// From one descriptor, the call's `second`, to another.
int64_t writes_transfer(struct tracee *tracee, const struct call *call);
int64_t writes_lock(struct tracee *tracee, const struct call *call);
// Any other call that needs a writable descriptor.
int64_t writes_other(struct tracee *tracee, const struct call *call);

// As a copy is opened for reading: notes it if some of it was dropped.
void writes_check_whole(const struct place *place);
