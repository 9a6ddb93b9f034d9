#include "analyzer/sandbox/process/signal_calls.h"

#include <errno.h>
#include <unistd.h>

#include "analyzer/sandbox/base/notes.h"

static int64_t check_target(pid_t target) {
    int64_t tracer = process_status_number(target, "TracerPid:");
    if (tracer < 0 || tracer == getpid())
        return PROCEED;
    // One of the job's that has ended is no longer traced. It has no memory either.
    if (process_status_number(target, "VmSize:") < 0)
        return 0;
    note("held", "a signal to process %d", target);
    return -EPERM;
}

static int64_t check_group(pid_t group) {
    if (kill(-group, 0) != 0)
        return -errno;
    return tracees_have_group(group) ? PROCEED : 0;
}

static bool were_sent[NSIG];

bool signal_was_sent(int number) {
    return number < NSIG && were_sent[number];
}

static void note_signal(const struct tracee *tracee, const struct call *call) {
    unsigned number = (unsigned)argument_or(tracee, call->only_if.argument, 0);
    if (number < NSIG)
        were_sent[number] = true;
}

static int64_t on_kill(struct tracee *tracee, const struct call *call) {
    pid_t target = (pid_t)*tracee->arguments;
    if (target != tracee->process && target != tracee->thread)
        note_signal(tracee, call);
    return target > 0     ? check_target(target)
           : target == -1 ? -EPERM
           : target       ? check_group(-target)
                          : PROCEED;
}

static int64_t on_signal_by_descriptor(struct tracee *tracee, const struct call *call) {
    note_signal(tracee, call);
    int64_t target = tracee_descriptor_number(tracee, (int)*tracee->arguments, "Pid:");
    return target > 0 ? check_target((pid_t)target) : -ESRCH;
}

// Signal 0 only asks whether a process is there.
#define SIGNAL(number) .only_if = {.argument = (number)}

const struct call SIGNAL_CALLS[] = {
    {"kill", on_kill, SIGNAL(2)},
    {"tkill", on_kill, SIGNAL(2)},
    {"tgkill", on_kill, SIGNAL(3)},
    {"rt_sigqueueinfo", on_kill, SIGNAL(2)},
    {"rt_tgsigqueueinfo", on_kill, SIGNAL(3)},
    {"pidfd_send_signal", on_signal_by_descriptor, SIGNAL(2)},
    {0},
};
