// The figures in each framework's out-of-memory message.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_LISTED_PROCESSES 16
#define MAX_NAME_BYTES 128

// Sizes are in bytes, or NAN where the message does not say.
struct oom_figures {
    const char *kind; // the value of RUN_MESSAGE
    double device;
    double requested;
    double capacity;
    double free;
    double allocated;
    double reserved;
    double own;     // all that the process has on the card
    double allowed; // by a limit that the job set
    double private_pools;
    double tensor_bytes;
    double tokens; // that would fit
    double weights;
    double thousandths;  // of the card, that would do
    const char *program; // one of the PROGRAM names, or NULL
    char tensor[MAX_NAME_BYTES];
    char operation[MAX_NAME_BYTES];
    struct {
        double pid;
        double bytes;
    } processes[MAX_LISTED_PROCESSES];
    size_t process_count;
};

struct oom_figures oom_no_figures(const char *kind);

// A quick test of a line as it is written. Every wording has a word that passes it.
bool oom_may_be_in(const char *line);

// `text` is as message_text.h makes it. Finds the first wording that ends past `from`; or NULL.
const struct oom_wording *oom_wording_in(const char *text, size_t from, size_t *start);
// The wording is at `start`. What is before that may be its own beginning, or another message.
struct oom_figures oom_decode(const struct oom_wording *wording, const char *text, size_t start);

// The server or library that a path, or a log's prefix, belongs to; or NULL.
const char *oom_program_in(const char *text);
