#include "analyzer/sandbox/base/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"

#define BUFFER_BYTES (4UL * PATH_MAX)
// No page is smaller.
#define PAGE_BYTES 4096

static struct {
    pid_t key;
    struct tracee *value;
} * tracees;

// What other threads did while we waited for one.
static struct wait_event {
    pid_t thread;
    int status;
} * postponed;

static int64_t number_in_file(const char *path, const char *label) {
    FILE *file = fopen(path, "re");
    int64_t number = -1;
    char line[256];
    while (file && number < 0 && fgets(line, sizeof line, file))
        if (starts_with(line, label))
            number = strtoll(line + strlen(label), NULL, 0);
    if (file)
        fclose(file);
    return number;
}

int64_t process_status_number(pid_t thread, const char *label) {
    struct proc_path status;
    snprintf(status.text, sizeof status.text, "/proc/%d/status", thread);
    return number_in_file(status.text, label);
}

struct tracee *tracee_find(pid_t thread) {
    return hmget(tracees, thread);
}

struct tracee *tracee_of(pid_t thread) {
    struct tracee *tracee = tracee_find(thread);
    if (tracee)
        return tracee;
    tracee = zeroed_array(1, sizeof *tracee);
    tracee->thread = thread;
    tracee->process = (pid_t)process_status_number(thread, "Tgid:");
    hmput(tracees, thread, tracee);
    return tracee;
}

void tracee_forget(pid_t thread) {
    free(tracee_find(thread));
    (void)hmdel(tracees, thread);
}

void tracees_visit(void (*visit)(struct tracee *tracee)) {
    for (ptrdiff_t i = 0; i < hmlen(tracees); i++)
        visit(tracees[i].value);
}

bool tracees_have_group(pid_t group) {
    for (ptrdiff_t i = 0; i < hmlen(tracees); i++)
        if (getpgid(tracees[i].key) == group)
            return true;
    return false;
}

static pid_t wait_for_any(int *status) {
    return (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, status, __WALL));
}

pid_t tracees_wait(int *status) {
    if (!arrlen(postponed))
        return wait_for_any(status);
    struct wait_event first = *postponed;
    arrdel(postponed, 0);
    *status = first.status;
    return first.thread;
}

static struct iovec remote(uint64_t address, size_t size) {
    struct iovec place = {.iov_len = size};
    memcpy(&place.iov_base, &address, sizeof address);
    return place;
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size) {
    struct iovec there = remote(address, size);
    return process_vm_readv(tracee->thread, &(struct iovec){data, size}, 1, &there, 1, 0) ==
           (ssize_t)size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size) {
    struct iovec there = remote(address, size);
    return process_vm_writev(tracee->thread, &(struct iovec){(void *)data, size}, 1, &there, 1,
                             0) == (ssize_t)size;
}

int tracee_read_path(const struct tracee *tracee, uint64_t address, char path[PATH_MAX]) {
    for (size_t done = 0, size; done < PATH_MAX; done += size) {
        size = MIN(PATH_MAX - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        if (!tracee_read(tracee, address + done, path + done, size))
            return -EFAULT;
        if (memchr(path + done, '\0', size))
            return 0;
    }
    return -ENAMETOOLONG;
}

// Not the thread's stack, which in Go has no room to spare.
uint64_t tracee_lend(struct tracee *tracee, const void *data, size_t size) {
    if (!tracee->buffer) {
        int64_t address = TRACEE_CALL(tracee, SYS_mmap, 0, BUFFER_BYTES, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0);
        tracee->buffer = (uint64_t)MAX(address, 0);
    }
    if (tracee->buffer_used + size > BUFFER_BYTES)
        tracee->buffer_used = 0;
    uint64_t address = tracee->buffer + tracee->buffer_used;
    tracee->buffer_used += roundup(size, sizeof(uint64_t));
    return tracee->buffer && tracee_write(tracee, address, data, size) ? address : 0;
}

// It waits for any thread, since a killed leader is reported only after the rest of its process.
static void run_until(struct tracee *tracee, int stop) {
    int signal_number = 0;
    while (!tracee->is_gone) {
        ptrace(PTRACE_SYSCALL, tracee->thread, 0, signal_number);
        struct wait_event event;
        while ((event.thread = wait_for_any(&event.status)) > 0 && event.thread != tracee->thread)
            arrput(postponed, event);
        int reached = event.status >> 8;
        tracee->is_gone =
            event.thread < 0 || !WIFSTOPPED(event.status) || reached == STOP_AFTER_EXEC;
        if (tracee->is_gone && event.thread > 0)
            arrput(postponed, event);
        if (reached == stop)
            return;
        // A signal that cannot be blocked.
        signal_number = reached < NSIG ? reached : 0;
    }
}

int64_t tracee_call(struct tracee *tracee, long number, const uint64_t arguments[CALL_ARGUMENTS]) {
    pid_t thread = tracee->thread;
    struct registers before;
    uint64_t mask = 0;
    if (tracee->is_gone || !registers_read(&before, thread))
        return -ESRCH;
    ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &(uint64_t){UINT64_MAX});
    struct registers ours = before;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        *registers_argument(&ours, i) = arguments[i];
    if (tracee->is_entering) {
        registers_write_call(&ours, thread, number);
    } else {
        registers_write_jump(&ours, thread, number, tracee->call_instruction);
        run_until(tracee, STOP_AT_CALL);
    }
    run_until(tracee, STOP_AT_CALL);
    if (tracee->is_gone || !registers_read(&ours, thread))
        return -ESRCH;
    if (tracee->is_entering) {
        registers_write_jump(&before, thread, registers_call(&before),
                             registers_call_instruction(&before));
        run_until(tracee, tracee->stop);
    } else {
        registers_write(&before, thread);
    }
    ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
    return *registers_result(&ours);
}

struct proc_path tracee_descriptor(const struct tracee *tracee, int descriptor) {
    struct proc_path path;
    if (descriptor == AT_FDCWD)
        snprintf(path.text, sizeof path.text, "/proc/%d/cwd", tracee->thread);
    else
        snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tracee->thread, descriptor);
    return path;
}

int64_t tracee_descriptor_number(const struct tracee *tracee, int descriptor, const char *label) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fdinfo/%d", tracee->thread, descriptor);
    return number_in_file(path.text, label);
}
