#include "analyzer/sandbox/process/monitor.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/exit_status.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/large_files.h"
#include "analyzer/sandbox/process/filter.h"
#include "analyzer/sandbox/process/signal_calls.h"
#include "schema/basics.h"

bool monitor_attach(pid_t job) {
    return ptrace(PTRACE_SEIZE, job, 0,
                  PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                      PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESECCOMP |
                      PTRACE_O_TRACESYSGOOD) == 0;
}

static bool read_call(struct tracee *tracee) {
    if (!registers_read(&tracee->registers, tracee->thread))
        return false;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        tracee->arguments[i] = *registers_argument(&tracee->registers, i);
    tracee->call_instruction = registers_call_instruction(&tracee->registers);
    tracee->finish = NULL;
    return true;
}

// Gives whether that changes any.
static bool set_arguments(struct registers *registers, const uint64_t arguments[CALL_ARGUMENTS]) {
    bool is_changed = false;
    for (int i = 0; i < CALL_ARGUMENTS; i++) {
        is_changed |= *registers_argument(registers, i) != arguments[i];
        *registers_argument(registers, i) = arguments[i];
    }
    return is_changed;
}

static void enter_call(struct tracee *tracee) {
    tracee->is_entering = true;
    if (!read_call(tracee))
        return;
    if (tracee->has_stale_files)
        large_files_replace(tracee);
    if (tracee->stop != STOP_BY_FILTER)
        return;
    const struct call *call = filter_find(registers_call(&tracee->registers));
    int64_t result = call ? call->handle(tracee, call) : PROCEED;
    struct registers changed = tracee->registers;
    if (tracee->is_gone)
        return;
    if (result != PROCEED) {
        tracee->finish = NULL;
        *registers_result(&changed) = result;
        registers_write_call(&changed, tracee->thread, -1);
    } else if (set_arguments(&changed, tracee->arguments)) {
        registers_write(&changed, tracee->thread);
        tracee->is_in_call = true;
    }
    tracee->is_in_call |= tracee->finish || tracee->has_stale_files;
}

// A program counts on the kernel to leave the registers of its arguments as they were.
static void leave_call(struct tracee *tracee) {
    struct registers now;
    tracee->is_in_call = false;
    if (!registers_read(&now, tracee->thread))
        return;
    int64_t result = *registers_result(&now);
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        tracee->arguments[i] = *registers_argument(&tracee->registers, i);
    if (tracee->finish)
        result = tracee->finish(tracee, result);
    set_arguments(&now, tracee->arguments);
    *registers_result(&now) = result;
    if (!tracee->is_gone)
        registers_write(&now, tracee->thread);
}

// The thread that made the call has taken its leader's id, and has new memory.
static struct tracee *after_exec(pid_t thread) {
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, thread, 0, &former);
    tracee_forget((pid_t)former);
    tracee_forget(thread);
    return tracee_of(thread);
}

static void handle_stop(pid_t thread, int stop) {
    struct tracee *tracee = stop == STOP_AFTER_EXEC ? after_exec(thread) : tracee_of(thread);
    int event = stop >> 8;
    int signal_number = 0;
    tracee->stop = stop;
    tracee->is_entering = false;
    if (stop == STOP_AT_CALL && tracee->is_in_call) {
        leave_call(tracee);
    } else if (stop == STOP_AT_CALL || stop == STOP_BY_FILTER) {
        enter_call(tracee);
    } else if (event == PTRACE_EVENT_STOP && (stop & 0xff) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, thread, 0, 0);
        return;
    } else if (event == PTRACE_EVENT_STOP) {
        // A new thread, which stands just after its clone().
        if (!tracee->call_instruction)
            read_call(tracee);
    } else if (event) {
        tracee->is_in_call = tracee->has_stale_files && read_call(tracee);
    } else if (stop != SIGSEGV || !large_file_mend_fault(tracee)) {
        signal_number = stop;
    }
    if (!tracee->is_gone)
        ptrace(tracee->is_in_call || tracee->has_stale_files ? PTRACE_SYSCALL : PTRACE_CONT, thread,
               0, signal_number);
}

// A shell or a launcher may pass over it. One that the job itself ends has not failed.
static void note_failure(pid_t process, int status) {
    char trace[PATH_MAX];
    snprintf(trace, sizeof trace, "%s/trace-%d.db", settings.scratch, process);
    if (status && !(WIFSIGNALED(status) && signal_was_sent(WTERMSIG(status))) &&
        access(trace, F_OK) == 0)
        note("exit", "%d", status_as_shell(status));
}

int monitor_run(pid_t job) {
    int status = 0;
    for (pid_t thread; (thread = tracees_wait(&status)) > 0;) {
        if (WIFSTOPPED(status)) {
            handle_stop(thread, status >> 8);
            continue;
        }
        if (thread == job)
            break;
        note_failure(thread, status);
        tracee_forget(thread);
    }
    return status;
}

// We are a subreaper, so the children of each become ours as it dies.
void monitor_end_all(void) {
    do {
        while (waitpid(-1, NULL, __WALL | WNOHANG) > 0) {
        }
        DIR *processes = opendir("/proc");
        for (const struct dirent *entry; processes && (entry = readdir(processes));) {
            pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
            if (process > 0 && process_status_number(process, "PPid:") == getpid())
                kill(process, SIGKILL);
        }
        if (processes)
            closedir(processes);
    } while (TEMP_FAILURE_RETRY(waitpid(-1, NULL, __WALL)) > 0);
}
