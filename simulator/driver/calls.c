// The frame around every API call: the lock, the rules for tools, and the tool's callbacks.
#include <pthread.h>
#include <stdatomic.h>

#include "simulator/driver/driver.h"

// Close to the end, so that every run sees the correlation id wrap.
#define FIRST_CORRELATION (UINT32_MAX - 200)

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const struct sim_tool *_Atomic tool;
static _Atomic uint32_t next_correlation = FIRST_CORRELATION;
static _Thread_local enum sim_place place;
static _Thread_local unsigned depth;
static _Thread_local uint32_t correlation;

enum sim_place *sim_place(void) {
    return &place;
}

static void check_place(const char *function) {
    if (place == SIM_IN_INJECTION)
        sim_abort("%s was called inside InitializeInjection", function);
    if (place != SIM_IN_PROGRAM)
        sim_abort("%s was called inside a CUPTI callback", function);
}

void driver_lock(void) {
    pthread_mutex_lock(&lock);
}

CUresult driver_begin(const char *function) {
    check_place(function);
    CUresult state = driver_state();
    if (state == CUDA_SUCCESS)
        driver_lock();
    return state;
}

void driver_end(void) {
    pthread_mutex_unlock(&lock);
}

void sim_call_enter(struct sim_call *call) {
    check_place(call->name);
    if (depth++ == 0)
        correlation = next_correlation++;
    call->correlation = correlation;
    if (tool)
        tool->on_call(call, CUPTI_API_ENTER, 0);
}

void sim_call_exit(struct sim_call *call, int result) {
    if (tool)
        tool->on_call(call, CUPTI_API_EXIT, result);
    depth--;
}

unsigned next_turn(void) {
    static _Thread_local unsigned turn;
    return ++turn * 2654435761U >> 16;
}

void sim_attach_tool(const struct sim_tool *new_tool) {
    tool = new_tool;
}

bool tool_is_attached(void) {
    return tool;
}

void tool_notify(CUpti_CallbackId id, CUcontext context, CUstream stream, void *descriptor) {
    if (tool)
        tool->on_resource(id, (CUpti_ResourceData){context, {stream}, descriptor});
}

void tool_record(struct sim_activity activity) {
    activity.correlation = correlation ^ (sim_has_quirk(QUIRK_OWN_CORRELATION) ? 1U << 21 : 0);
    if (tool)
        tool->on_activity(&activity);
}

uint64_t tool_context_bytes(void) {
    return tool ? tool->context_bytes() : 0;
}
