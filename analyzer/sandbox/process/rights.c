#include "analyzer/sandbox/process/rights.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/file_calls.h"
#include "analyzer/sandbox/files/lookup.h"

#define KEPT_CAPABILITIES \
    (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER | \
     1U << CAP_FSETID | 1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SETPCAP | \
     1U << CAP_NET_BIND_SERVICE | 1U << CAP_IPC_LOCK | 1U << CAP_SYS_NICE | \
     1U << CAP_SYS_RESOURCE)

// From linux/landlock.h, which the headers of glibc 2.28's time lack.
enum {
    CREATE_RULESET = 444,
    ADD_RULE = 445,
    RESTRICT_SELF = 446,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    WRITE_FILE = 1 << 1,
    REMOVE_OR_MAKE = 0x1ff0,
    REFER = 1 << 13,    // version 2; before it, no file could be moved to another folder
    TRUNCATE = 1 << 14, // version 3
};

struct path_rule {
    uint64_t allowed;
    int32_t descriptor;
} __attribute__((packed));

void rights_drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    syscall(SYS_capget, &header, sets);
    sets[0].effective &= KEPT_CAPABILITIES;
    sets[0].permitted &= KEPT_CAPABILITIES;
    sets[0].inheritable &= KEPT_CAPABILITIES;
    sets[1] = (struct __user_cap_data_struct){0};
    syscall(SYS_capset, &header, sets);
}

static void allow_descriptor(int rules, uint64_t rights, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return;
    struct path_rule rule = {S_ISDIR(status.st_mode) ? rights : rights & (WRITE_FILE | TRUNCATE),
                             descriptor};
    syscall(ADD_RULE, rules, RULE_PATH_BENEATH, &rule, 0);
}

static void allow_path(int rules, uint64_t rights, const char *path) {
    int descriptor = open(path, O_PATH | O_CLOEXEC);
    if (descriptor < 0)
        return;
    allow_descriptor(rules, rights, descriptor);
    close(descriptor);
}

void rights_restrict_writes(void) {
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    uint64_t rights = WRITE_FILE | REMOVE_OR_MAKE | REFER | (version >= 3 ? TRUNCATE : 0);
    int rules = version >= 2 ? (int)syscall(CREATE_RULESET, &rights, sizeof rights, 0) : -1;
    if (rules < 0)
        return;
    allow_path(rules, rights, settings.scratch);
    allow_path(rules, rights, "/proc");
    FOR_EACH (folder, settings.kept)
        allow_path(rules, rights, *folder);
    FOR_EACH (folder, settings.downloads)
        allow_path(rules, rights, folder->staging);
    for (const char *const *device = HARMLESS_DEVICES; *device; device++)
        allow_path(rules, rights, *device);
    const int *outputs = lookup_outputs();
    FOR_EACH (output, outputs)
        allow_descriptor(rules, rights, *output);
    syscall(RESTRICT_SELF, rules, 0);
    close(rules);
}
