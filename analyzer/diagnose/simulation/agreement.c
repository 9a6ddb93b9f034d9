#include "analyzer/diagnose/simulation/agreement.h"

#include "analyzer/report/places.h"

// The levels may differ by this share, or this much, for libraries' workspaces.
#define LEVEL_TOLERANCE 0.02
#define LEVEL_SLACK_BYTES (64.0 * MIB)

#define TEXT(...) text_format(&simulation->texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

struct first_request {
    uint64_t key; // of its line and its size
    uint64_t line;
    uint32_t stack;
    uint64_t bytes;
    uint64_t number; // among the requests
    uint64_t level;  // allocated before it
};

// The pointers are stb_ds maps, and the first is in the order of the run.
struct requests {
    const struct summary *run;
    uint32_t device;
    bool needs_shapes; // a block with none is a library's workspace, and differs by card
    struct first_request *firsts;
    struct size_at {
        uint64_t key;
        uint64_t value;
    } * live, *lines;
    uint64_t count;
    uint64_t level;
};

// The script may lie in another folder, and lines may have moved.
static uint64_t line_key(const struct summary *run, uint32_t stack) {
    const struct frame *frame = innermost_frame(run->trace, run->stacks[stack].own);
    uint64_t key = frame->language == LANGUAGE_PYTHON && !*frame->source ? frame->line : 0;
    for (const char *at = frame->language == LANGUAGE_PYTHON ? frame->source + frame_indent(frame)
                                                             : "";
         *at; at++)
        key = hash_with(key, (uint8_t)*at);
    return key;
}

static void follow(void *context, const struct event *event) {
    struct requests *requests = context;
    if (event->origin != ORIGIN_POOL || event->segment)
        return;
    if (event->kind == EVENT_FREE && hmgeti(requests->live, event->address) >= 0) {
        requests->level -= hmget(requests->live, event->address);
        (void)hmdel(requests->live, event->address);
    }
    if ((event->kind != EVENT_ALLOC && event->kind != EVENT_FAILURE) ||
        event->device != requests->device || (requests->needs_shapes && !event->signature))
        return;
    uint64_t bytes = event->bytes - event->spare_bytes;
    uint64_t line = line_key(requests->run, (uint32_t)event->stack);
    struct first_request request = {hash_with(line, bytes), line,
                                    (uint32_t)event->stack, bytes,
                                    requests->count++,      requests->level};
    if (hmgeti(requests->firsts, request.key) < 0)
        hmputs(requests->firsts, request);
    hmput(requests->lines, line, bytes);
    if (event->kind == EVENT_ALLOC) {
        hmput(requests->live, event->address, bytes);
        requests->level += bytes;
    }
}

static struct requests requests_of(const struct summary *run, uint32_t device, bool needs_shapes) {
    struct requests requests = {.run = run, .device = device, .needs_shapes = needs_shapes};
    trace_scan(run->trace, follow, &requests, &(struct trace_losses){0}, &(struct error){0});
    return requests;
}

static void requests_deinit(struct requests *requests) {
    hmfree(requests->firsts);
    hmfree(requests->live);
    hmfree(requests->lines);
}

// After the program, whose path differs from one machine to the next.
static const char *arguments_of(const struct report *report) {
    return strchrnul(report->command, ' ');
}

// NULL where the two agree.
static const char *difference_at(const struct first_request *real, struct requests *simulated,
                                 const char *place, struct simulation *simulation) {
    const struct first_request *twin = hmgetp_null(simulated->firsts, real->key);
    if (!twin)
        return TEXT("at %s the recorded job asked for %s, which this run never did there", place,
                    BYTES(real->bytes));
    double gap = fabs((double)twin->level - (double)real->level);
    return twin->number == real->number &&
                   gap > fmax(LEVEL_TOLERANCE * (double)real->level, LEVEL_SLACK_BYTES)
               ? TEXT("at %s the recorded job held %s, and this run %s", place, BYTES(real->level),
                      BYTES(twin->level))
               : NULL;
}

static const char *compare(struct requests *recorded, struct requests *simulated,
                           bool is_same_command, struct simulation *simulation) {
    for (const struct first_request *real = recorded->firsts;
         real < recorded->firsts + hmlen(recorded->firsts); real++) {
        const char *place =
            real->stack ? place_label(place_of(recorded->run, real->stack, &simulation->texts),
                                      &simulation->texts)
                        : "the backward pass";
        const char *difference = difference_at(real, simulated, place, simulation);
        if (!difference)
            continue;
        simulation->agrees = false;
        if (hmgeti(simulated->lines, real->line) < 0)
            return TEXT("the recording is of another job, or of another version of it: the line at "
                        "%s never ran here. Only its card was used.",
                        place);
        return TEXT("the two runs part after %s allocations: %s. %s", as_count(real->number).text,
                    difference,
                    is_same_command
                        ? "Unless the job's data or its libraries differ from run to run, that is "
                          "a fault of the simulated card: please report it."
                        : "Their commands differ, so that is no fault of the simulated card.");
    }
    simulation->agrees = true;
    return TEXT("this run allocated as the recorded one did, in all %s allocations up to its %s.",
                as_count(recorded->count).text,
                recorded->run->failures.is_pending ? "failure" : "end");
}

static bool has_shapes(const struct report *report) {
    return report->tensors && *report->tensors->shape.dtype;
}

void agreement_add(const struct summary *recorded, const struct report *recorded_report,
                   const struct summary *simulated, const struct report *simulated_report,
                   struct simulation *simulation) {
    bool needs_shapes = has_shapes(recorded_report) && has_shapes(simulated_report);
    struct requests real = requests_of(recorded, recorded_report->need.device, needs_shapes);
    struct requests ours = requests_of(simulated, simulated_report->need.device, needs_shapes);
    simulation->agreement =
        real.firsts && ours.firsts
            ? compare(&real, &ours,
                      strcmp(arguments_of(recorded_report), arguments_of(simulated_report)) == 0,
                      simulation)
            : "the two runs were not compared, since only PyTorch's allocations can be.";
    requests_deinit(&real);
    requests_deinit(&ours);
}
