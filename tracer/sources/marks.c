// What the job itself says, through vramtrace.h or the Python module.
#include <errno.h>

#include "include/vramtrace.h"
#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/common/pools.h"

#define LONGEST_SECONDS 1e6

static void mark(enum event_kind kind, const char *name) {
    if (recorder_is_on())
        record_event(&(struct event){.kind = kind, .name = record_range_name(name)});
}

static void step(void) {
    mark(EVENT_MARK, MARKED_STEP);
}

static void range_begin(const char *name) {
    mark(EVENT_RANGE_BEGIN, name);
}

static void range_end(void) {
    mark(EVENT_RANGE_END, NULL);
}

static void block_made(int device, const void *address, size_t bytes) {
    static struct pool pool = {.name = "custom", .kind = POOL_ANNOTATED};
    pool_record_block(&pool, (uint32_t)device, (uint64_t)address, bytes);
}

static void block_freed(const void *address) {
    pool_record_release((uint64_t)address);
}

// Like a framework's compile, this starts the recording if CUDA has not.
static void compiled(const char *name, const char *arguments, double seconds) {
    int error = errno;
    if (recorder_turn_on()) {
        static _Atomic bool is_said;
        if (!is_said)
            record_run_value(RUN_COMPILES, "1");
        is_said = true;
        compile_record(&(struct event){
            .engine = ENGINE_CUSTOM,
            .name = record_string(name),
            .signature = record_string(arguments && *arguments ? arguments : NULL),
            .duration_ns =
                seconds > 0 ? (uint64_t)(MIN(seconds, LONGEST_SECONDS) * NS_PER_SECOND) : 0});
    }
    errno = error;
}

__attribute__((visibility("default"))) const struct vramtrace_marks vramtrace_marks_1 = {
    step, range_begin, range_end, block_made, block_freed, compiled};
