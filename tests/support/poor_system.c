// Preloaded, this gives a job the faults that $FAULTS names: "no-locks", "stalls" and "full" of its
// filesystem, and "old-kernel".
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "schema/basics.h"

#define CLOSE_RANGE_CALL 436
#define NEXT(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

static bool has_fault(const char *name) {
    return strstr(getenv("FAULTS") ?: "", name);
}

static int control(int file, int command, va_list arguments) {
    if (has_fault("no-locks") &&
        (command == F_SETLK || command == F_SETLKW || command == F_GETLK)) {
        errno = ENOLCK;
        return -1;
    }
    return NEXT(fcntl)(file, command, va_arg(arguments, void *));
}

int fcntl(int file, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    int result = control(file, command, arguments);
    va_end(arguments);
    return result;
}

int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));

// Only SQLite writes this way.
ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    while (has_fault("stalls"))
        sleep(1);
    if (has_fault("full")) {
        errno = ENOSPC;
        return -1;
    }
    return NEXT(pwrite64)(file, bytes, size, offset);
}

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == CLOSE_RANGE_CALL && has_fault("old-kernel")) {
        errno = ENOSYS;
        return -1;
    }
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
