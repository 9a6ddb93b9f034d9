// A thread of the job, stopped under ptrace: its call, its memory, and calls made in its name.
#pragma once

#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "analyzer/sandbox/base/registers.h"

// Why a thread has stopped: its wait status, less the lowest byte.
#define STOP_AT_CALL (SIGTRAP | 0x80)
#define STOP_BY_FILTER (SIGTRAP | PTRACE_EVENT_SECCOMP << 8)
#define STOP_AFTER_EXEC (SIGTRAP | PTRACE_EVENT_EXEC << 8)

// A call's handler returns this to let the kernel make the call, or else the call's result.
#define PROCEED INT64_MIN

struct tracee {
    pid_t thread;
    pid_t process;
    int stop;
    bool is_entering; // a call
    bool is_in_call;  // whose end we wait for
    bool is_gone;
    bool has_stale_files;               // see files/large_files.h
    struct registers registers;         // as the job set them
    uint64_t arguments[CALL_ARGUMENTS]; // a handler may change them
    // Set by a handler that wants to see the call's result, which it may change.
    int64_t (*finish)(struct tracee *tracee, int64_t result);
    int64_t for_finish[2];
    uint64_t call_instruction; // any one, in the thread's memory
    uint64_t buffer;           // in the thread's memory, for arguments of ours
    size_t buffer_used;
};

// Begins to know it, if it is new.
struct tracee *tracee_of(pid_t thread);
void tracee_forget(pid_t thread);
// NULL if that is not a thread of the job.
struct tracee *tracee_find(pid_t thread);
void tracees_visit(void (*visit)(struct tracee *tracee));
bool tracees_have_group(pid_t group);
// As waitpid(), for any thread.
pid_t tracees_wait(int *status);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size);
// 0, or a negative errno.
int tracee_read_path(const struct tracee *tracee, uint64_t address, char path[PATH_MAX]);
// Copies data into the thread's memory until its next stop, and gives the address; or 0.
uint64_t tracee_lend(struct tracee *tracee, const void *data, size_t size);

// Makes the thread do a call, and leaves it as it was. Gives the result.
int64_t tracee_call(struct tracee *tracee, long number, const uint64_t arguments[CALL_ARGUMENTS]);
#define TRACEE_CALL(tracee, number, ...) \
    tracee_call(tracee, number, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__})

struct proc_path {
    char text[64];
};
// "/proc/THREAD/fd/DESCRIPTOR", or the working folder's link for AT_FDCWD.
struct proc_path tracee_descriptor(const struct tracee *tracee, int descriptor);
// A number from /proc/THREAD/fdinfo, such as "pos:" or "flags:"; or -1.
int64_t tracee_descriptor_number(const struct tracee *tracee, int descriptor, const char *label);
// A number from /proc/THREAD/status, such as "PPid:", of any thread on the machine; or -1.
int64_t process_status_number(pid_t thread, const char *label);
