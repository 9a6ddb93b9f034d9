#include "tracer/sources/helper_methods.h"

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/hooks.h"
#include "tracer/core/recorder.h"
#include "tracer/python/helper.h"
#include "tracer/python/scan/frameworks.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/cuda/callbacks.h"
#include "tracer/sources/cuda/nvml/readings.h"
#include "tracer/stacks/python.h"

typedef unsigned long long number; // "K" to PyArg_ParseTuple

#define METHOD(name) \
    static python_object *name(__attribute__((unused)) python_object *self, \
                               __attribute__((unused)) python_object *arguments)
#define PARSE(...) \
    if (!py.PyArg_ParseTuple(arguments, __VA_ARGS__)) \
    return NULL
#define NONE py.Py_BuildValue("")

// By framework.
static struct pool pools[ENGINE_LIMIT];

static struct pool *pool_at(number index) {
    return index < COUNT_OF(pools) && pools[index].name ? &pools[index] : NULL;
}

static uint64_t record_if_any(const char *text) {
    return *text ? record_string(text) : 0;
}

METHOD(begin_compile) {
    const char *engine;
    PARSE("s", &engine);
    if (recorder_turn_on())
        compile_begin(engine_called(engine));
    return NONE;
}

METHOD(end_compile) {
    const char *engine;
    const char *name;
    const char *signature;
    const char *reason;
    number instance;
    number outcome;
    double seconds;
    PARSE("syyyKKd", &engine, &name, &signature, &reason, &instance, &outcome, &seconds);
    if (recorder_is_on())
        compile_end(&(struct event){.engine = engine_called(engine),
                                    .outcome = outcome,
                                    .name = record_if_any(name),
                                    .signature = record_if_any(signature),
                                    .reason = record_if_any(reason),
                                    .instance = instance,
                                    .duration_ns = (uint64_t)(MAX(seconds, 0) * NS_PER_SECOND)});
    return NONE;
}

METHOD(end_script) {
    if (recorder_has_news())
        record_event(&(struct event){.kind = EVENT_SCRIPT_END});
    return NONE;
}

METHOD(begin_teardown) {
    record_event(&(struct event){.kind = EVENT_TEARDOWN});
    return NONE;
}

METHOD(mark_step) {
    if (recorder_is_on())
        record_event(&(struct event){.kind = EVENT_MARK, .name = record_string("training step")});
    return NONE;
}

METHOD(name_pool) {
    const char *key;
    PARSE("s", &key);
    enum compile_engine engine = engine_called(key);
    pools[engine].name = framework_of(engine)->key;
    return py.Py_BuildValue("K", (number)engine);
}

METHOD(add_block) {
    number pool;
    number device;
    number address;
    number bytes;
    PARSE("KKKK", &pool, &device, &address, &bytes);
    if (pool_at(pool))
        pool_record_block(pool_at(pool), (uint32_t)device, address, bytes);
    return NONE;
}

METHOD(remove_block) {
    number address;
    PARSE("K", &address);
    pool_record_release(address);
    return NONE;
}

METHOD(set_pool_growing) {
    number pool;
    PARSE("K", &pool);
    pool_set_growing(pool_at(pool));
    return NONE;
}

METHOD(blocks_taken) {
    return py.Py_BuildValue("K", (number)driver_blocks_of_thread().count);
}

METHOD(note_arena_growth) {
    number session;
    const char *inputs;
    PARSE("Ky", &session, &inputs);
    record_event(&(struct event){
        .kind = EVENT_ARENA_GROWTH, .instance = session, .signature = record_if_any(inputs)});
    return NONE;
}

METHOD(note_batch_size) {
    number setting;
    number size;
    PARSE("KK", &setting, &size);
    record_run_number(RUN_BATCH_SETTING, setting);
    record_run_number(RUN_BATCH_SIZE, size);
    return NONE;
}

METHOD(note_settings) {
    const char *text;
    PARSE("y", &text);
    record_run_value(RUN_SETTINGS, text);
    return NONE;
}

METHOD(give_way) {
    const char *tool;
    int can_share;
    PARSE("sp", &tool, &can_share);
    callbacks_give_way(tool, can_share);
    return NONE;
}

METHOD(devices_in_use) {
    return py.Py_BuildValue("K", (number)recorder_devices());
}

METHOD(attach_hooks) {
    hooks_attach();
    return NONE;
}

METHOD(ask_for_ticks) {
    int are_wanted;
    PARSE("p", &are_wanted);
    helper_ask_for_ticks(are_wanted);
    return NONE;
}

METHOD(retire) {
    helper_retire();
    return NONE;
}

METHOD(report_trouble) {
    const char *text;
    PARSE("y", &text);
    record_trouble("%s", text);
    return NONE;
}

METHOD(scan_for) {
    const char *name;
    python_object *type;
    PARSE("sO!", &name, py.PyType_Type, &type);
    frameworks_set_class(name, type);
    scan_schedule_enable();
    return NONE;
}

METHOD(scan_at_exit) {
    scan_schedule_run_last();
    readings_take_last();
    return NONE;
}

METHOD(set_layer_call) {
    python_object *code;
    PARSE("O", &code);
    py.Py_IncRef(code);
    python_set_layer_call(code);
    return NONE;
}

#define ROW(name) \
    { #name, name, PYTHON_VARARGS, NULL }

struct python_method NATIVE_METHODS[] = {
    ROW(begin_compile),
    ROW(end_compile),
    ROW(end_script),
    ROW(begin_teardown),
    ROW(mark_step),
    ROW(name_pool),
    ROW(add_block),
    ROW(remove_block),
    ROW(set_pool_growing),
    ROW(blocks_taken),
    ROW(note_arena_growth),
    ROW(note_batch_size),
    ROW(note_settings),
    ROW(give_way),
    ROW(devices_in_use),
    ROW(attach_hooks),
    ROW(ask_for_ticks),
    ROW(retire),
    ROW(report_trouble),
    ROW(scan_for),
    ROW(scan_at_exit),
    ROW(set_layer_call),
    {0},
};
