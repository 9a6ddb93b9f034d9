#include "tracer/core/worker.h"

#include "schema/clock.h"

static void *enter(void *argument) {
    struct worker *worker = argument;
    worker->run();
    worker->is_done = true;
    return NULL;
}

sigset_t block_signals(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

void restore_signals(const sigset_t *before) {
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool worker_start(struct worker *worker, const char *name, void (*run)(void)) {
    worker->run = run;
    sem_init(&worker->wake, 0, 0);
    sigset_t before = block_signals();
    worker->is_started = pthread_create(&worker->thread, NULL, enter, worker) == 0;
    restore_signals(&before);
    if (worker->is_started) {
        pthread_setname_np(worker->thread, name);
        pthread_detach(worker->thread);
    }
    return worker->is_started;
}

static bool is_done(const void *worker) {
    return ((const struct worker *)worker)->is_done;
}

bool worker_stop(struct worker *worker, unsigned timeout_ms) {
    worker->is_stopping = true;
    worker_wake(worker);
    return !worker->is_started || wait_until(is_done, worker, timeout_ms);
}

void worker_wake(struct worker *worker) {
    if (worker->is_started)
        sem_post(&worker->wake);
}

// sem_clockwait would be immune to a step of the wall clock, but needs glibc 2.30.
bool worker_rest(struct worker *worker, unsigned ms) {
    uint64_t deadline = clock_read(CLOCK_REALTIME) + ms * NS_PER_MS;
    sem_timedwait(&worker->wake, &(struct timespec){(time_t)(deadline / NS_PER_SECOND),
                                                    (long)(deadline % NS_PER_SECOND)});
    return !worker->is_stopping;
}

bool is_due(uint64_t *next_ns, unsigned every_ms) {
    if (clock_now() < *next_ns)
        return false;
    *next_ns = clock_now() + every_ms * NS_PER_MS;
    return true;
}

bool wait_until(bool (*is_met)(const void *context), const void *context, unsigned timeout_ms) {
    uint64_t deadline = clock_now() + timeout_ms * NS_PER_MS;
    while (!is_met(context) && clock_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 4}, NULL);
    return is_met(context);
}
