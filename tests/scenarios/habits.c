// Things that a job may do which a tracer inside it must survive. Each leaks a block a step, and
// prints "done" unless it is meant to die. usage: habits HABIT
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "schema/clock.h"

#define KEPT_BYTES 4096
#define STEPS 50
#define THREADS 16

static const char PTX[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry fill(.param .u64 out) { ret; }";

static CUcontext context;
static CUfunction kernel;

static CUdeviceptr make_block(size_t bytes) {
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, bytes)); // mark: block
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block}, NULL));
    return block;
}

static void leak(void) {
    for (int step = 0; step < STEPS; step++)
        make_block(KEPT_BYTES);
}

static void ask_too_much(void) {
    CHECK(cuMemAlloc(&(CUdeviceptr){0}, 1ULL << 45) != CUDA_ERROR_OUT_OF_MEMORY);
}

// The tracer commits a failure at once, so after this the trace is there.
static void leak_and_commit(void) {
    ask_too_much();
    leak();
}

// Writes the time after each step, until it is killed.
static void take_steps(bool fails) {
    for (;;) {
        make_block(KEPT_BYTES);
        double seconds = (double)clock_now() / NS_PER_SECOND;
        CHECK(write(STDOUT_FILENO, &seconds, sizeof seconds) < 0);
        if (fails)
            ask_too_much();
        usleep(10000);
    }
}

static void steps(void) {
    take_steps(false);
}

static void steps_that_fail(void) {
    take_steps(true);
}

// Its own files then take the lowest numbers, and must stay empty.
static void closes_descriptors(void) {
    leak_and_commit();
    int out = fcntl(STDOUT_FILENO, F_DUPFD, 500);
    for (int file = 0; file < 1024; file++)
        if (file != out)
            close(file);
    for (int file = 0; file < 20; file++)
        CHECK(open("own", O_WRONLY | O_CREAT, 0600) != file);
    leak_and_commit();
    dup2(out, STDOUT_FILENO);
}

// A reader would wait for ever, had the tracer kept a copy of the pipe's other end.
static int early_pipe[2];

static void closes_a_pipe(void) {
    leak_and_commit();
    close(early_pipe[1]);
    CHECK(read(early_pipe[0], &(char){0}, 1) != 0);
}

static void loses_its_folder(void) {
    leak_and_commit();
    CHECK(system("rm -r out"));
    leak_and_commit();
}

static void forks(void) {
    leak();
    for (int i = 0; i < 20; i++) {
        int status;
        if (!fork())
            exit(7);
        CHECK(wait(&status) < 0 || WEXITSTATUS(status) != 7);
    }
    leak();
}

static void execs(void) {
    leak_and_commit();
    execl("/proc/self/exe", "habits", "leak", NULL);
}

static _Thread_local bool is_main;
static volatile sig_atomic_t signals;

static void on_signal(int number) {
    signals++;
    if (!is_main)
        _exit(number);
}

static void handles_signals(void) {
    is_main = true;
    for (int number = 1; number < 32; number++)
        sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    // While this thread refuses a signal, any other that would take it gets it.
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &held, NULL) || kill(getpid(), SIGUSR1));
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (signals < 500) {
        CHECK(cuMemFree(make_block(KEPT_BYTES)));
        usleep(100);
    }
    leak_and_commit();
    struct sigaction now;
    CHECK(sigaction(SIGSEGV, NULL, &now) || now.sa_handler != on_signal);
}

static void *leak_one(void *unused) {
    CHECK(cuCtxSetCurrent(context));
    make_block(KEPT_BYTES);
    pthread_exit(unused);
}

static void ends_threads(void) {
    for (int i = 0; i < STEPS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, leak_one, NULL) || pthread_join(thread, NULL));
    }
}

static void *swap_blocks(void *unused) {
    static _Atomic CUdeviceptr shared[4];
    CHECK(cuCtxSetCurrent(context));
    for (size_t i = 0; i < 500; i++) {
        CUdeviceptr other = atomic_exchange(&shared[i % 4], make_block(KEPT_BYTES));
        CHECK(other && cuMemFree(other));
    }
    return unused;
}

static void crosses_threads(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, swap_blocks, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL));
}

static void unloads_the_tracer(void) {
    leak();
    void *tracer = dlopen(getenv("CUDA_INJECTION64_PATH") ?: "libm.so.6", RTLD_NOW);
    CHECK(!tracer || dlclose(tracer));
    dlclose(tracer);
    leak();
}

static void aborts(void) {
    leak();
    ask_too_much();
    abort();
}

static void probes_and_quits(void) {
    for (int i = 0; i < 40; i++)
        leak_and_commit();
    ask_too_much();
    _exit(3);
}

// A job's own SQLite and zstd, which the tracer must not call in place of its own.
void sqlite3_open_v2(void) {
    abort();
}

void ZSTD_compress2(void) {
    abort();
}

int main(int argc, char **argv) {
#define HABIT(name) \
    { #name, name }
    static const struct {
        const char *name;
        void (*run)(void);
    } HABITS[] = {HABIT(leak),
                  HABIT(leak_and_commit),
                  HABIT(steps),
                  HABIT(steps_that_fail),
                  HABIT(closes_descriptors),
                  HABIT(closes_a_pipe),
                  HABIT(loses_its_folder),
                  HABIT(forks),
                  HABIT(execs),
                  HABIT(handles_signals),
                  HABIT(ends_threads),
                  HABIT(crosses_threads),
                  HABIT(unloads_the_tracer),
                  HABIT(aborts),
                  HABIT(probes_and_quits)};
    CUmodule module;
    CHECK(pipe(early_pipe));
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX));
    CHECK(cuModuleGetFunction(&kernel, module, "fill"));
    for (size_t i = 0; i < COUNT_OF(HABITS) && argc > 1; i++) {
        if (strcmp(argv[1], HABITS[i].name) == 0) {
            HABITS[i].run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
