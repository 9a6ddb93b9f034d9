// Keeps the trace's descriptors out of the job's way. A job may close every descriptor and open its
// own files under the same numbers, and we must never write to those.
#pragma once

// For the writer's thread, before it opens anything. From Linux 5.9 the thread gets a table of
// descriptors of its own, which the job cannot touch. Elsewhere the trace gets numbers so high that
// the job does not come to reuse them, and the recording stops if they are closed.
void descriptors_set_apart(void);
