#include "tests/support/story.h"

#include <unistd.h>

#include "analyzer/base/containers.h"
#include "tests/support/checks.h"
#include "tests/support/explained.h"

static struct trace_writer *writer;
static uint64_t now_ns;
static uint32_t thread;
static uint64_t next_address = 1ULL << 40;
static struct {
    const char *text;
    uint32_t id;
} names[32];

void story_begin(uint64_t capacity) {
    struct error error;
    unlink("trace.db");
    memset(names, 0, sizeof names);
    now_ns = thread = 0;
    writer = trace_writer_create("trace.db", &error);
    cr_assert(writer, "%s", error.message);
    trace_writer_set_run(writer, RUN_DRIVER_CALLS, "1");
    trace_writer_set_run(writer, RUN_COMPILES, "1");
    trace_writer_set_run(writer, RUN_PID, "42");
    trace_writer_set_device(writer, 0, &(struct device){"GPU", "", capacity});
}

struct trace_writer *story_writer(void) {
    return writer;
}

void story_end(void) {
    struct error error;
    cr_assert(!writer || trace_writer_finish(writer, &error), "%s", error.message);
    trace_writer_destroy(writer);
    writer = NULL;
}

const struct report *story_report_with(const char *first_log, const char *second_log) {
    static struct report report;
    struct error error;
    story_end();
    report_deinit(&report);
    struct input input = {.trace = access("trace.db", F_OK) == 0 ? "trace.db" : NULL};
    if (first_log)
        arrput(input.logs, (char *)first_log);
    if (second_log)
        arrput(input.logs, (char *)second_log);
    bool is_read = explain_input(input, &report, &error);
    arrfree(input.logs);
    cr_assert(is_read, "%s", error.message);
    return &report;
}

const struct report *story_report(void) {
    return story_report_with(NULL, NULL);
}

void story_add_run(struct fit_question *question, const char *path) {
    static struct recording *recordings;
    static struct report *reports;
    struct error error;
    struct recording *recording = arraddnptr(recordings, 1);
    struct engine_options options = {.contents.has_history = true};
    cr_assert(recording_read(recording, (struct input){.trace = path}, options, &error), "%s",
              error.message);
    explain(recording->summary, arraddnptr(reports, 1));
    arrput(question->runs, ((struct explained_run){recording->summary, arrlast(reports)}));
}

const struct finding *only_finding(const struct report *report, const char *kind) {
    cr_assert_eq(arrlen(report->findings), 1, "%td findings: %s", arrlen(report->findings),
                 report->headline);
    cr_assert_str_eq(report->findings[0].kind, kind);
    return report->findings;
}

static uint32_t push_frame(uint32_t parent, struct frame frame) {
    return trace_writer_add_stack(writer,
                                  (struct stack){parent, trace_writer_add_frame(writer, &frame)});
}

uint32_t line_in(uint32_t parent, uint32_t number) {
    return push_frame(
        parent, (struct frame){LANGUAGE_PYTHON, "", "train", "train.py", number, "", false, 0});
}

uint32_t line(uint32_t number) {
    return line_in(0, number);
}

uint32_t native(uint32_t parent, const char *module, const char *function) {
    return push_frame(parent,
                      (struct frame){LANGUAGE_NATIVE, module, function, "", 0, "", false, 0});
}

static uint32_t name(const char *text) {
    size_t i = 0;
    while (names[i].text && strcmp(names[i].text, text) != 0)
        i++;
    if (!names[i].text)
        names[i] = (typeof(*names)){text, trace_writer_add_string(writer, text)};
    return names[i].id;
}

void story_thread(uint32_t index) {
    thread = index;
}

void story_wait(uint64_t ns) {
    now_ns += ns;
}

void emit(struct event event) {
    event.time_ns = now_ns += NS_PER_MS;
    event.thread = event.thread ?: thread;
    trace_writer_add_event(writer, &event);
}

uint64_t allocate(enum origin origin, uint32_t stack, uint64_t bytes) {
    uint64_t address = next_address;
    next_address += bytes;
    emit((struct event){
        .kind = EVENT_ALLOC, .stack = stack, .origin = origin, .address = address, .bytes = bytes});
    return address;
}

uint64_t tensor(uint32_t stack, uint64_t bytes) {
    return allocate(ORIGIN_POOL, stack, bytes);
}

void release(enum origin origin, uint64_t address) {
    emit((struct event){.kind = EVENT_FREE, .origin = origin, .address = address});
}

void drop(uint64_t address) {
    release(ORIGIN_POOL, address);
}

void launch(const char *kernel, uint64_t first, uint64_t second) {
    emit((struct event){.kind = EVENT_LAUNCH,
                        .name = name(kernel),
                        .addresses = (uint64_t[]){first, second},
                        .address_count = 2});
}

void compile(enum compile_engine engine, uint32_t stack, const char *graph, const char *signature,
             uint64_t instance) {
    emit((struct event){.kind = EVENT_COMPILE,
                        .stack = stack,
                        .engine = engine,
                        .name = name(graph),
                        .signature = signature ? trace_writer_add_string(writer, signature) : 0,
                        .instance = instance,
                        .duration_ns = NS_PER_MS});
}

void step(void) {
    emit((struct event){.kind = EVENT_MARK, .name = name("step")});
}
