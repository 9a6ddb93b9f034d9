// A large original that the job opens for writing is usually only read, as by np.memmap. So it is
// opened and mapped for reading, and copied at the first write. Then every process of the job that
// has it open or mapped is given the copy in its place.
#pragma once

#include "analyzer/sandbox/base/call.h"
#include "analyzer/sandbox/files/view.h"

// The flags with which to open it instead.
uint64_t large_file_open(const struct place *place, uint64_t flags);
// After change_copy(), of any file.
void large_file_note_copy(const struct place *place);

// Before a call that needs its descriptor to be writable. 0, or a negative errno.
int large_file_prepare_write(struct tracee *tracee, int descriptor);
int64_t large_file_map(struct tracee *tracee, const struct call *call);
// At a SIGSEGV. True if that was a first write, which the thread can now try again.
bool large_file_mend_fault(struct tracee *tracee);
// For a thread with `has_stale_files`, as it enters a call.
void large_files_replace(struct tracee *tracee);
