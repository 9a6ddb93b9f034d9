#include "analyzer/input/log/oom_events.h"

#include <math.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"

// A message's figures are rounded to a hundredth of their unit.
#define ROUNDING_SHARE 0.02
#define ANY_ADDRESS (1ULL << 40)

static uint64_t whole(double bytes) {
    return bytes >= 0 ? (uint64_t)bytes : 0;
}

static uint32_t add_traceback(struct builder *builder, const struct traceback_line *traceback) {
    uint32_t stack = 0;
    FOR_EACH (line, traceback)
        stack = builder_call(builder, stack,
                             builder_python_frame(builder, line->file, line->line, line->function,
                                                  line->source ?: ""));
    return stack;
}

static bool adds_up(const struct oom_figures *figures) {
    double taken = fmax(figures->allocated, figures->reserved) + fmax(figures->free, 0);
    return !(taken > (1 + ROUNDING_SHARE) * figures->capacity);
}

static void explain_limits(struct builder *builder, const struct oom_reader *reader) {
    const struct oom_figures *figures = &reader->figures;
    builder_lack(builder, LACK_HISTORY | LACK_KERNELS | LACK_TEARDOWN |
                              (isnan(figures->allocated) ? LACK_ALLOCATED : 0) |
                              (isnan(figures->reserved) ? LACK_RESERVED : 0));
    if (!adds_up(figures))
        builder_notice(builder,
                       "The numbers do not add up: the pool claims more than the card's %s. It "
                       "counts memory that is not on the card, as with vLLM's sleep mode, managed "
                       "memory, or Windows' shared GPU memory",
                       as_bytes(figures->capacity).text);
    if (figures->allowed > 0)
        builder_notice(builder, "The job limited its own pool to %s",
                       as_bytes(figures->allowed).text);
    if (figures->private_pools > 0)
        builder_notice(builder, "%s of what is allocated is in private pools, such as CUDA graphs'",
                       as_bytes(figures->private_pools).text);
    if (strcmp(figures->framework, "XLA") == 0)
        builder_notice(builder, "JAX and TensorFlow take most of the card as they start, so a "
                                "second process on it starves. XLA_PYTHON_CLIENT_PREALLOCATE=false "
                                "or TF_FORCE_GPU_ALLOW_GROWTH=true stops that");
    if (reader->count > 1)
        builder_notice(builder, "Of %s out-of-memory messages, this is the last that has figures",
                       as_count(reader->count).text);
    builder_notice(builder,
                   "%s's message shows one moment, in rounded figures. It cannot tell a "
                   "leak from a step that needs too much. For that: " RECORD_IT,
                   figures->framework);
}

void oom_events_write(const struct oom_reader *reader, struct trace_writer *out, uint64_t time_ns) {
    const struct oom_figures *figures = &reader->figures;
    struct builder *builder = &(struct builder){.writer = out};
    uint64_t device = figures->device < TRACE_MAX_DEVICES ? whole(figures->device) : 0;
    uint64_t allocated = whole(isnan(figures->allocated) ? figures->reserved : figures->allocated);
    struct event event = {.time_ns = time_ns,
                          .device = device,
                          .origin = ORIGIN_POOL,
                          .address = ANY_ADDRESS,
                          .bytes = allocated,
                          .reserved_bytes = MAX(allocated, whole(figures->reserved)),
                          .free_bytes = whole(figures->free)};
    builder_device(builder, device, "", whole(figures->capacity));
    event.kind = EVENT_PRESENT;
    if (allocated)
        builder_event(builder, &event);
    event.kind = EVENT_POOL_TOTALS;
    builder_event(builder, &event);

    bool is_measured = figures->capacity >= figures->free && adds_up(figures);
    event.kind = is_measured ? EVENT_READING : EVENT_DEVICE_FREE;
    event.bytes = whole(figures->capacity - figures->free);
    event.own_bytes = isnan(figures->own) ? BYTES_UNKNOWN : whole(figures->own);
    event.reserved_bytes = 0;
    if (!isnan(figures->free))
        builder_event(builder, &event);

    event.kind = EVENT_FAILURE;
    event.bytes = whole(figures->requested);
    event.stack = add_traceback(builder, reader->traceback);
    builder_event(builder, &event);
    explain_limits(builder, reader);
    builder_finish(builder, SOURCE_MESSAGE);
}
