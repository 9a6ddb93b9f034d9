// Static libraries that were compiled against a newer glibc call these, and glibc 2.28 lacks them.
// They are linked in only when building against it.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#ifdef __x86_64__
#define STAT_LAYOUT_VERSION 1
#else
#define STAT_LAYOUT_VERSION 0
#endif

int __xstat64(int version, const char *path, void *status);
int __lxstat64(int version, const char *path, void *status);
int __fxstat64(int version, int file, void *status);

int stat64(const char *path, void *status) {
    return __xstat64(STAT_LAYOUT_VERSION, path, status);
}

int lstat64(const char *path, void *status) {
    return __lxstat64(STAT_LAYOUT_VERSION, path, status);
}

int fstat64(int file, void *status) {
    return __fxstat64(STAT_LAYOUT_VERSION, file, status);
}

long long __isoc23_strtoll(const char *text, char **end, int base) {
    return strtoll(text, end, base);
}

int stat(const char *path, void *status) {
    return stat64(path, status);
}

int fstat(int file, void *status) {
    return fstat64(file, status);
}

// libevent links these for its DNS client, which is not used.
void arc4random_buf(void *bytes, size_t size) {
    if (getrandom(bytes, size, 0) < 0)
        abort();
}

uint32_t arc4random(void) {
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

char __libc_single_threaded; // never, as far as libstdc++ knows

// The unwinder that libstdc++ brings finds no frames, so an exception ends the program. It would
// anyway, since nothing in C catches one.
int _dl_find_object(void *address, void *result) {
    (void)address;
    (void)result;
    return -1;
}
