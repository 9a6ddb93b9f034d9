#include "tracer/stacks/stack.h"

#include <string.h>
#include <unwind.h>
#include <xxhash.h>

#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/stacks/python.h"
#include "tracer/stacks/symbols.h"

// Deeper stacks lose their outermost frames.
#define MAX_NATIVE_FRAMES 96
_Static_assert(MAX_NATIVE_FRAMES *SYMBOLS_MAX_INLINED + MAX_PYTHON_FRAMES <= TRACE_MAX_STACK_DEPTH,
               "a reader would refuse such a stack");

struct capture {
    uint32_t native_count;
    uint64_t native[MAX_NATIVE_FRAMES];
    struct python_stack python;
};

// Stops at the interpreter, where the Python frames take over.
static _Unwind_Reason_Code add_native_frame(struct _Unwind_Context *context, void *argument) {
    struct capture *capture = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (!address || (capture->python.count && python_owns_code_at(address)))
        return _URC_END_OF_STACK;
    capture->native[capture->native_count++] = address;
    return capture->native_count < MAX_NATIVE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static uint64_t frame_key(const struct python_frame *frame) {
    return XXH3_64bits_withSeed(frame, sizeof *frame, MESSAGE_PYTHON_FRAME);
}

static bool define(const struct capture *capture, uint64_t key) {
    for (uint32_t i = 0; i < capture->python.count; i++) {
        uint64_t frame = frame_key(&capture->python.frames[i]);
        if (recorder_knows(frame))
            continue;
        if (!python_define(&capture->python.frames[i], frame))
            return false;
        recorder_learn(frame);
    }
    size_t count = capture->native_count + capture->python.count;
    struct stack_message *message = recorder_reserve(sizeof *message + count * sizeof(uint64_t));
    if (!message)
        return false;
    *message = (struct stack_message){key, capture->native_count, capture->python.count};
    memcpy(message->frames, capture->native, capture->native_count * sizeof(uint64_t));
    for (uint32_t i = 0; i < capture->python.count; i++)
        message->frames[capture->native_count + i] = frame_key(&capture->python.frames[i]);
    queue_publish(message, MESSAGE_STACK);
    recorder_learn(key);
    return true;
}

// An interpreter that shuts down frees everything, and that is not part of the run.
static void note_finalization(void) {
    static _Atomic bool is_noted;
    if (!is_noted && python_is_finalizing()) {
        is_noted = true;
        record_event(&(struct event){.kind = EVENT_TEARDOWN});
    }
}

static uint64_t take(struct capture *capture, enum stack_detail detail) {
    capture->native_count = 0;
    python_capture(&capture->python);
    if (!capture->python.count)
        note_finalization();
    if (detail == STACK_BOTH || tracer_settings.has_native_stacks ||
        (detail == STACK_PYTHON_OR_NATIVE && !python_is_present()))
        _Unwind_Backtrace(add_native_frame, capture);
    if (!capture->native_count && !capture->python.count)
        return 0;
    uint64_t key = capture->python.hash;
    if (capture->native_count)
        key = XXH3_64bits_withSeed(capture->native, capture->native_count * sizeof(uint64_t), key);
    return recorder_knows(key) || define(capture, key) ? key : 0;
}

uint64_t stack_capture(enum stack_detail detail) {
    struct capture capture;
    return take(&capture, detail);
}

uint64_t stack_capture_in_layer(uint64_t *layer, struct model_frame *model) {
    struct capture capture;
    uint64_t key = take(&capture, STACK_PYTHON_OR_NATIVE);
    *layer = (uintptr_t)capture.python.layer;
    *model = capture.python.model;
    return key;
}

uint64_t stack_capture_through(const struct module *module, bool *is_through) {
    struct capture capture;
    uint64_t key = take(&capture, STACK_BOTH);
    *is_through = false;
    for (uint32_t i = 0; module && i < capture.native_count; i++)
        *is_through |= module_holds(module, capture.native[i]);
    return key;
}
