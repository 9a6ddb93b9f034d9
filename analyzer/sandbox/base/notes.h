// Tells `simulate` what the sandbox did, in the lines of input/simulator_notes.h. For any thread.
#pragma once

void note(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Also tells the user at once, since the job's own error will not say why.
void note_refusal(const char *format, ...) __attribute__((format(printf, 1, 2)));
