#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/output/export/exports.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/report/places.h"

// The host is a process, and so is each device.
#define HOST_PID 1
#define FIRST_DEVICE_PID 2

struct writing {
    FILE *out;
    const char *separator;
    struct levels {
        bool is_named;
        uint64_t allocated;
        uint64_t reserved;
    } devices[TRACE_MAX_DEVICES];
};

static void put(struct writing *writing, const char *phase, const char *name, uint64_t time_ns,
                uint64_t pid, uint64_t tid, yajl_val more) {
    yajl_val object = OBJECT({"ph", json_string(phase)}, {"name", text_value(name)},
                             {"pid", json_integer((int64_t)pid)},
                             {"tid", json_integer((int64_t)(tid & INT32_MAX))},
                             {"ts", json_real((double)time_ns / 1000)});
    json_merge(object, more);
    fputs(writing->separator, writing->out);
    json_write(object, (struct json_style){.digits = 15}, writing->out);
    writing->separator = ",\n";
}

static yajl_val lasting(uint64_t duration_ns, const char *category) {
    return OBJECT({"dur", json_real((double)duration_ns / 1000)}, {"cat", json_string(category)});
}

static uint64_t device_pid(struct writing *writing, uint64_t device) {
    char name[16];
    snprintf(name, sizeof name, "GPU %" PRIu64, device);
    if (!writing->devices[device].is_named)
        put(writing, "M", "process_name", 0, FIRST_DEVICE_PID + device, 0,
            OBJECT({"args", OBJECT({"name", json_string(name)})}));
    writing->devices[device].is_named = true;
    return FIRST_DEVICE_PID + device;
}

static void put_levels(struct writing *writing, const struct engine *engine, uint64_t time_ns) {
    for (uint32_t device = 0; engine_usage(engine, device); device++) {
        struct levels *levels = &writing->devices[device];
        uint64_t allocated = usage_allocated(engine_usage(engine, device));
        uint64_t reserved = usage_reserved(engine_usage(engine, device));
        if (allocated != levels->allocated || reserved != levels->reserved)
            put(writing, "C", "memory", time_ns, device_pid(writing, device), 0,
                OBJECT(
                    {"args", OBJECT({"allocated", json_integer((int64_t)allocated)},
                                    {"cached", json_integer((int64_t)(reserved - allocated))})}));
        levels->allocated = allocated;
        levels->reserved = reserved;
    }
}

static void on_event(void *context, struct engine *engine, const struct event *event) {
    struct writing *writing = context;
    struct texts texts = {0};
    const char *name = engine_trace(engine)->strings[event->name];
    uint64_t time_ns = event->time_ns;
    switch (event->kind) {
    case EVENT_LAUNCH:
        if (trace_run_value(engine_trace(engine), RUN_UNTIMED))
            put(writing, "X", function_name(&texts, name), time_ns,
                device_pid(writing, event->device), event->stream, lasting(0, "kernel"));
        break;
    case EVENT_KERNEL_TIME:
        put(writing, "X", function_name(&texts, name), event->start_ns ?: time_ns,
            device_pid(writing, event->device), event->stream,
            lasting(event->duration_ns, "kernel"));
        break;
    case EVENT_RANGE_BEGIN:
    case EVENT_RANGE_END:
        put(writing,
            event->handle ? (event->kind == EVENT_RANGE_END ? "e" : "b")
                          : (event->kind == EVENT_RANGE_END ? "E" : "B"),
            name, time_ns, HOST_PID, event->thread,
            OBJECT({"cat", json_string("range")}, {"id", json_integer((int64_t)event->handle)}));
        break;
    case EVENT_MARK:
        put(writing, "i", name, time_ns, HOST_PID, event->thread, json_object());
        break;
    case EVENT_COMPILE:
        put(writing, "X", text_format(&texts, "%s %s", framework_of(event->engine)->title, name),
            time_ns - MIN(time_ns, event->duration_ns), HOST_PID, event->thread,
            lasting(event->duration_ns, "compile"));
        break;
    case EVENT_FAILURE:
        put(writing, "i",
            text_format(
                &texts, "out of memory: %s at %s", as_bytes((double)event->bytes).text,
                place_label(place_at(engine_trace(engine),
                                     engine_stack(engine, (uint32_t)event->stack)->own, &texts),
                            &texts)),
            time_ns, device_pid(writing, event->device), 0, OBJECT({"s", json_string("g")}));
        break;
    case EVENT_DEVICE_SAMPLE:
        put(writing, "C", "card", time_ns, device_pid(writing, event->device), 0,
            OBJECT({"args", OBJECT({"used", json_integer((int64_t)event->bytes)})}));
        break;
    default:
        put_levels(writing, engine, time_ns);
    }
    texts_deinit(&texts);
}

bool export_perfetto(struct input input, FILE *out, struct error *error) {
    struct writing writing = {.out = out, .separator = "{\"traceEvents\":[\n"};
    struct observer observer = {.context = &writing, .on_event = on_event};
    struct recording recording;
    bool is_read =
        recording_read(&recording, input, (struct engine_options){.observer = observer}, error);
    if (is_read) {
        put(&writing, "M", "process_name", 0, HOST_PID, 0,
            OBJECT({"args", OBJECT({"name", json_string("host")})}));
        fputs("\n]}\n", out);
    }
    recording_deinit(&recording);
    return is_read;
}
