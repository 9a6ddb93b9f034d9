// A thread of the tracer's own. It takes none of the job's signals, and no one waits for it
// without a deadline.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct worker {
    pthread_t thread;
    sem_t wake;
    _Atomic bool is_stopping;
    _Atomic bool is_done;
    bool is_started;
    void (*run)(void);
};

// A thread that is started between these two, by us or by a library, takes no signal of the job's.
sigset_t block_signals(void);
void restore_signals(const sigset_t *before);

bool worker_start(struct worker *worker, const char *name, void (*run)(void));
// Asks it to finish, and says whether it did so in time.
bool worker_stop(struct worker *worker, unsigned timeout_ms);

void worker_wake(struct worker *worker);
// For the worker itself: returns after this long, or when woken. False once it should finish.
bool worker_rest(struct worker *worker, unsigned ms);

// For a round of work: true at most once in so long.
bool is_due(uint64_t *next_ns, unsigned every_ms);

// Polls until `is_met` or the deadline.
bool wait_until(bool (*is_met)(const void *context), const void *context, unsigned timeout_ms);
