/* Optional marks for a job that vramtrace may record: steps, ranges, the blocks of a pool of its
 * own, and its own compiles. Copy this file; there is nothing to link but -ldl. With no tracer,
 * each call costs one load and one branch. For C99 and C++, with GCC or Clang.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef VRAMTRACE_H
#define VRAMTRACE_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* The tracer exports one, as vramtrace_marks_1. It never changes: more would come under a new name.
 */
struct vramtrace_marks {
    void (*step)(void);
    void (*range_begin)(const char *name);
    void (*range_end)(void);
    void (*block_made)(int device, const void *address, size_t bytes);
    void (*block_freed)(const void *address);
    void (*compiled)(const char *name, const char *arguments, double seconds);
};

static inline const struct vramtrace_marks *vramtrace_find_marks(void) {
    static char none;
    static void *known;
    void *marks = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (!marks) {
        /* Another tool's library is not ours to load. */
        const char *path = getenv("CUDA_INJECTION64_PATH");
        void *tracer = path && strstr(path, "libtracer") ? dlopen(path, RTLD_LAZY) : NULL;
        marks = tracer ? dlsym(tracer, "vramtrace_marks_1") : NULL;
        marks = marks ? marks : &none;
        __atomic_store_n(&known, marks, __ATOMIC_RELEASE);
    }
    return marks == &none ? NULL : (const struct vramtrace_marks *)marks;
}

#define VRAMTRACE_MARK(call) \
    const struct vramtrace_marks *marks = vramtrace_find_marks(); \
    if (marks) \
    marks->call

/* A step begins. These take the place of any other way to count steps. */
static inline void vramtrace_step(void) {
    VRAMTRACE_MARK(step());
}

/* A named stretch of the timeline. Ranges nest, on each thread. */
static inline void vramtrace_range_begin(const char *name) {
    VRAMTRACE_MARK(range_begin(name));
}

static inline void vramtrace_range_end(void) {
    VRAMTRACE_MARK(range_end());
}

/* Your pool has handed out a block, inside memory that it took from CUDA. With a null address, it
 * has refused a request of that size. */
static inline void vramtrace_block_made(int device, const void *address, size_t bytes) {
    VRAMTRACE_MARK(block_made(device, address, bytes));
}

/* Before the pool can hand that address out again. */
static inline void vramtrace_block_freed(const void *address) {
    VRAMTRACE_MARK(block_freed(address));
}

/* Your compiler has just built this graph. `arguments`, such as "float32[8,64]; 3", is compared
 * with the last to say why it was built again, and may be null. */
static inline void vramtrace_compiled(const char *name, const char *arguments, double seconds) {
    VRAMTRACE_MARK(compiled(name, arguments, seconds));
}

#undef VRAMTRACE_MARK
#endif
