// The figures in each framework's out-of-memory message.
#pragma once

#include <stdbool.h>

// In bytes, or NAN where the message does not say.
struct oom_figures {
    const char *framework;
    double device;
    double requested;
    double capacity;
    double free;
    double allocated;
    double reserved;
    double own;     // all that the process has on the card
    double allowed; // by a limit that the job set
    double private_pools;
};

// Whether a message begins somewhere in this line.
bool oom_begins_in(const char *line);

// `text` has a message in it, with single spaces between its words. False if it has none.
bool oom_decode(const char *text, struct oom_figures *figures);
