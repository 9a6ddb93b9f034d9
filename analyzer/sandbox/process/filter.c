#include "analyzer/sandbox/process/filter.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "analyzer/base/containers.h"

// Calls from this number on are newer than our tables, and may take paths. Programs do without.
#define FIRST_UNKNOWN 451
#define LAST_UNKNOWN 511

// Each does what another call does, out of our sight. Told that it is missing, programs use that.
static const char *const MISSING[] = {"io_uring_setup", "openat2", "getdents", "name_to_handle_at"};

// Each reaches outside the job by some way other than a file or a socket.
static const char *const FORBIDDEN[] = {"ptrace",      "process_vm_writev",
                                        "pidfd_getfd", "mount",
                                        "umount2",     "move_mount",
                                        "open_tree",   "fsopen",
                                        "fspick",      "chroot",
                                        "pivot_root",  "setns",
                                        "bpf",         "open_by_handle_at",
                                        "keyctl",      "add_key",
                                        "request_key", "mq_open",
                                        "mq_unlink",   "mount_setattr"};

// With a key, which outsiders can share.
static const char *const SYSTEM_V[] = {"shmget", "semget", "msgget"};

static const struct call **tables;
static const struct call *by_number[FIRST_UNKNOWN];

void filter_add(const struct call *calls) {
    arrput(tables, calls);
    for (const struct call *call = calls; call->name; call++) {
        int number = seccomp_syscall_resolve_name(call->name);
        if (number >= 0)
            by_number[number] = call;
    }
}

const struct call *filter_find(long number) {
    return number >= 0 && number < FIRST_UNKNOWN ? by_number[number] : NULL;
}

// A call that this architecture lacks has a negative number.
static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct call *call) {
    int number = seccomp_syscall_resolve_name(call->name);
    struct scmp_arg_cmp condition = {(unsigned)call->only_if.argument - 1,
                                     call->only_if.mask ? SCMP_CMP_MASKED_EQ : SCMP_CMP_NE,
                                     call->only_if.mask, call->only_if.value};
    return number < 0 ? 0
                      : seccomp_rule_add_array(filter, action, number, call->only_if.argument != 0,
                                               &condition);
}

#define RULE(action, ...) \
    result = result ?: add_rule(filter, action, &(struct call){.name = __VA_ARGS__})

static int add_refusals(scmp_filter_ctx filter) {
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(MISSING); i++)
        RULE(SCMP_ACT_ERRNO(ENOSYS), MISSING[i]);
    for (size_t i = 0; i < COUNT_OF(FORBIDDEN); i++)
        RULE(SCMP_ACT_ERRNO(EPERM), FORBIDDEN[i]);
    for (size_t i = 0; i < COUNT_OF(SYSTEM_V); i++)
        RULE(SCMP_ACT_ERRNO(EACCES), SYSTEM_V[i], .only_if = {.argument = 1});
    // It types into the user's terminal.
    RULE(SCMP_ACT_ERRNO(EPERM), "ioctl", .only_if = {2, UINT32_MAX, TIOCSTI});
    // It would keep us from reading the job's memory, so it only seems to succeed.
    RULE(SCMP_ACT_ERRNO(0), "prctl", .only_if = {1, UINT32_MAX, PR_SET_DUMPABLE});
    for (int number = FIRST_UNKNOWN; !result && number <= LAST_UNKNOWN; number++)
        result = seccomp_rule_add_exact(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0);
    return result;
}

int filter_load(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return -ENOSYS;
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    // A binary tree, since every call of the job passes through it.
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    int result = add_refusals(filter);
    FOR_EACH (table, tables)
        for (const struct call *call = *table; !result && call->name; call++)
            result = add_rule(filter, SCMP_ACT_TRACE(0), call);
    result = result ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}
