// Further runs of a simulated job, each in a process of its own, several at a time.
#pragma once

#include <sys/types.h>

#include "analyzer/base/json.h"

struct try {
    char **command;      // NULL for the user's own
    const char *changes; // as in `struct simulator_request`
    uint64_t ranks;      // 0 for as many as the user asked for

    int status;
    yajl_val answer; // NULL if there is none
    struct error error;
    int log; // a file with the job's output
};

// Prints the answer as JSON, and gives the exit status. Those that run together differ in `slot`.
typedef int simulate_function(void *context, const struct try *try, size_t slot,
                              struct error *error);

struct runner {
    simulate_function *simulate;
    void *context;
    bool is_serial; // the runs would get in each other's way
    bool is_interrupted;
};

// How many can run at once, by the cores and by the memory that the runs so far took.
size_t tries_at_once(const struct runner *runner);
void tries_run(struct runner *runner, struct try *tries, size_t count);
void try_deinit(struct try *try);

// Whether it ran to "fits" or "does not fit".
bool try_has_verdict(const struct try *try);
// 0 if it is not there.
int64_t answer_figure(yajl_val answer, const char *group, const char *key);
void try_show_output(const struct try *try);
