#include "tracer/stacks/python.h"

#include <stdatomic.h>

#include "schema/basics.h"
#include "tracer/core/modules.h"
#include "tracer/core/recorder.h"
#include "tracer/stacks/code_lines.h"
#include "tracer/stacks/cpython.h"

// Code objects that share a counter only have their frames defined again.
#define GENERATION_COUNTERS 16384
#define TYPE_DEALLOC 48
// A shorter table is searched from its start, and does not take a long one's cursor.
#define LONG_LINE_TABLE_BYTES 1024
#define LINE_CURSORS 8

static struct module interpreter;
static const void *_Atomic layer_call;
static void (*free_code)(void *code);
static _Atomic uint32_t generations[GENERATION_COUNTERS];

static _Atomic uint32_t *generation_of(const void *code) {
    return &generations[(uintptr_t)code / 64 % GENERATION_COUNTERS];
}

// The next notebook cell or script of a sweep gets a freed code object's address, often with its
// name's too, and only Python 3.12 has a public way to hear of that.
static void on_code_freed(void *code) {
    atomic_fetch_add_explicit(generation_of(code), 1, memory_order_relaxed);
    free_code(code);
}

void python_init(void) {
    cpython_bind();
    if (!cpython.layout)
        return;
    module_at((uintptr_t)cpython.this_thread, &interpreter);
    typeof(free_code) *slot = (void *)((char *)cpython.code_type + TYPE_DEALLOC);
    free_code = *slot;
    __atomic_store_n(slot, on_code_freed, __ATOMIC_RELEASE);
}

bool python_is_present(void) {
    return cpython.layout;
}

bool python_is_finalizing(void) {
    return cpython.layout && cpython.is_finalizing();
}

bool python_owns_code_at(uintptr_t address) {
    return module_holds(&interpreter, address);
}

static const void *innermost_frame(void) {
    // During finalization another thread frees this one's state.
    if (!cpython.layout || !cpython.is_initialized() || cpython.is_finalizing())
        return NULL;
    const void *thread = cpython.this_thread();
    return thread ? cpython_innermost_frame(thread) : NULL;
}

void python_set_layer_call(const void *code) {
    layer_call = code;
}

// One wide multiplication, which runs while the next frame is being fetched.
static inline uint64_t hash_with_frame(uint64_t hash, struct python_frame frame) {
    uint64_t place = (uint64_t)frame.generation << 32 | (uint32_t)frame.offset;
    __uint128_t product = (__uint128_t)((uintptr_t)frame.code ^ 0x9e3779b97f4a7c15) *
                          (hash ^ place ^ 0xc2b2ae3d27d4eb4f);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

__attribute__((always_inline)) static inline void
walk_frames(const struct cpython_layout *layout, const void *frame, struct python_stack *stack) {
    const void *sought = layer_call;
    uint64_t hash = 0;
    uint32_t count = 0;
    uint32_t model_index = MAX_PYTHON_FRAMES;
    for (; frame && count < MAX_PYTHON_FRAMES; frame = cpython_calling_frame(layout, frame)) {
        const char *code = cpython_frame_code(layout, frame);
        if (!code)
            continue;
        if (code == sought && cpython_frame_variable(frame, 0)) {
            stack->layer = stack->layer ?: cpython_frame_variable(frame, 0);
            stack->model.frame = frame;
            model_index = count;
        }
        struct python_frame found = {
            .code = code,
            .generation = atomic_load_explicit(generation_of(code), memory_order_relaxed),
            .offset = layout->position_unit
                          ? READ(int32_t, frame, layout->frame_position) * layout->position_unit
                          : (int32_t)(READ(char *, frame, layout->frame_position) -
                                      (code + layout->code_bytecode)),
        };
        hash = hash_with_frame(hash, found);
        stack->frames[count++] = found;
    }
    stack->hash = hash;
    stack->count = count;
    if (model_index + 1 < count)
        stack->model.caller = hash_with_frame(count - model_index, stack->frames[model_index + 1]);
}

void python_capture(struct python_stack *stack) {
    stack->hash = stack->count = 0;
    stack->layer = NULL;
    stack->model = (struct model_frame){0};
    const void *frame = innermost_frame();
    if (!frame)
        return;
        // Unrolled, so that each version has a loop of its own, with its offsets as constants.
#pragma GCC unroll 16
    for (size_t i = 0; i < COUNT_OF(CPYTHON_LAYOUTS); i++)
        if (CPYTHON_LAYOUTS[i].minor == cpython.layout->minor)
            walk_frames(&CPYTHON_LAYOUTS[i], frame, stack);
}

// A function's new call sites come mostly in the order of its bytecode.
static struct line_cursor *cursor_for(const struct python_frame *frame) {
    static _Thread_local unsigned next;
    static _Thread_local struct kept_cursor {
        const void *code;
        uint32_t generation;
        struct line_cursor cursor;
    } kept[LINE_CURSORS];
    for (struct kept_cursor *each = kept; each < kept + LINE_CURSORS; each++)
        if (each->code == frame->code && each->generation == frame->generation)
            return &each->cursor;
    struct kept_cursor *oldest = &kept[next++ % LINE_CURSORS];
    *oldest = (struct kept_cursor){frame->code, frame->generation, {0}};
    return &oldest->cursor;
}

// As MESSAGE_PYTHON_FRAME has it.
static uint64_t line_of(const struct python_frame *frame) {
    const struct cpython_layout *layout = cpython.layout;
    const uint8_t *bytes = READ(void *, frame->code, layout->code_line_table);
    struct code_lines table = {layout->minor, bytes + BYTES_DATA, READ(size_t, bytes, OBJECT_SIZE),
                               READ(int32_t, frame->code, layout->code_first_line)};
    struct line_cursor *cursor =
        table.size < LONG_LINE_TABLE_BYTES ? &(struct line_cursor){0} : cursor_for(frame);
    int line = code_lines_find(&table, cursor, frame->offset);
    return (uint64_t)MAX(line, 1) | (code_lines_go_on(&table, *cursor) ? 0 : IS_LAST_STATEMENT);
}

bool python_define(const struct python_frame *frame, uint64_t key) {
    char file[PYTHON_NAME_BYTES];
    char function[PYTHON_NAME_BYTES];
    cpython_read_string(cpython_code_file(frame->code), file, sizeof file);
    cpython_read_string(cpython_code_function(frame->code), function, sizeof function);
    return record_text(MESSAGE_PYTHON_FRAME, key, line_of(frame), file, function);
}
