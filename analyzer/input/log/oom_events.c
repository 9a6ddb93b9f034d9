#include "analyzer/input/log/oom_events.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"

// A message's figures are rounded to a hundredth of their unit.
#define ROUNDING_SHARE 0.02
#define ANY_ADDRESS (1ULL << 40)

static uint64_t whole(double bytes) {
    return bytes >= 0 ? (uint64_t)bytes : 0;
}

// XLA's largest buffer stands as the innermost line.
static uint32_t add_stack(struct builder *builder, const struct oom_reader *reader) {
    uint32_t stack = 0;
    FOR_EACH (line, reader->traceback.lines)
        stack = builder_call(builder, stack,
                             builder_python_frame(builder, line->file, line->line, line->function,
                                                  line->source ?: ""));
    const struct peak_buffer *buffer = reader->tables.buffers;
    if (buffer->line)
        stack = builder_call(builder, stack,
                             builder_python_frame(builder, buffer->file, buffer->line, "", ""));
    return stack;
}

static void add_xla_tables(struct builder *builder, const struct memory_tables *tables,
                           struct oom_figures *figures) {
    figures->requested = isnan(figures->requested) ? figures->tensor_bytes : figures->requested;
    figures->allowed = tables->limit ?: NAN;
    figures->allocated = tables->limit ? tables->in_use : NAN;
    memcpy(figures->operation, tables->operation, sizeof figures->operation);
    if (!tables->buffers->bytes)
        return;
    memcpy(figures->tensor, tables->buffers->shape, sizeof figures->tensor);
    builder_figure(builder, RUN_MESSAGE_BUFFER, tables->buffers->bytes);
    for (unsigned i = 0; i < MIN(tables->buffer_count, BUFFERS_KEPT); i++) {
        const struct peak_buffer *buffer = &tables->buffers[i];
        char place[sizeof buffer->file + 16];
        snprintf(place, sizeof place, " at %s:%u", buffer->file, buffer->line);
        builder_notice(builder, "Buffer %u: %s, %s%s%s%s", i + 1, as_bytes(buffer->bytes).text,
                       buffer->shape, *buffer->operation ? ", from " : "", buffer->operation,
                       buffer->line ? place : "");
    }
}

static struct oom_figures figures_of_summary(struct builder *builder,
                                             const struct pool_summary_table *summary) {
    struct oom_figures figures = oom_no_figures(MESSAGE_SUMMARY);
    figures.device = summary->device;
    figures.allocated = summary->allocated[0];
    figures.reserved = summary->reserved[0];
    builder_figure(builder, RUN_MESSAGE_FAILURES, summary->failures);
    builder_figure(builder, RUN_MESSAGE_PEAK_ALLOCATED, summary->allocated[1]);
    builder_figure(builder, RUN_MESSAGE_PEAK_RESERVED, summary->reserved[1]);
    if (summary->count > 1)
        builder_notice(builder, "This is the last of %s tables. The first had %s allocated",
                       as_count(summary->count).text, as_bytes(summary->first_allocated).text);
    return figures;
}

static struct oom_figures gather_figures(struct builder *builder, const struct oom_reader *reader) {
    struct oom_figures figures =
        reader->count ? reader->figures : figures_of_summary(builder, &reader->tables.summary);
    if (strcmp(figures.kind, MESSAGE_XLA) == 0)
        add_xla_tables(builder, &reader->tables, &figures);
    trace_writer_set_run(builder->writer, RUN_MESSAGE, figures.kind);
    trace_writer_set_run(builder->writer, RUN_MESSAGE_NAME, figures.operation);
    trace_writer_set_run(builder->writer, RUN_MESSAGE_TENSOR, figures.tensor);
    FOR_EACH (line, reader->traceback.lines)
        figures.program = oom_program_in(line->file) ?: figures.program;
    trace_writer_set_run(builder->writer, RUN_MESSAGE_PROGRAM, figures.program ?: "");
    builder_figure(builder, RUN_MESSAGE_SHARE, figures.thousandths);
    builder_figure(builder, RUN_MESSAGE_WEIGHTS, figures.weights);
    builder_figure(builder, RUN_MESSAGE_LIMIT, figures.allowed);
    builder_figure(builder, RUN_MESSAGE_TOKENS, figures.tokens);
    return figures;
}

static struct builder builder_for(const struct oom_reader *reader, struct trace_writer *out) {
    struct builder builder = {.writer = out};
    if (reader->unknown_lines)
        builder_count(&builder, false, reader->first_unknown);
    builder.rows = reader->lines;
    builder.rows_not_understood = reader->unknown_lines;
    return builder;
}

void oom_events_account(const struct oom_reader *reader, struct trace_writer *out) {
    struct builder builder = builder_for(reader, out);
    builder_account(&builder);
}

static bool adds_up(const struct oom_figures *figures) {
    double taken = fmax(figures->allocated, figures->reserved) + fmax(figures->free, 0);
    return !(taken > (1 + ROUNDING_SHARE) * figures->capacity);
}

// The script at the top of the traceback, if its name can be pasted into a shell as it is.
static const char *script_of(const struct traceback *traceback) {
    const struct traceback_line *top = traceback->lines;
    if (!top || strcmp(top->function, "<module>") != 0 || !ends_with(top->file, ".py") ||
        *top->file == '-' || strstr(top->file, "-packages/"))
        return "train.py";
    for (const char *at = top->file; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-", *at))
            return "train.py";
    return top->file;
}

static bool is_from_server(const struct oom_figures *figures) {
    static const char *const SERVERS[] = {PROGRAM_VLLM,         PROGRAM_SGLANG,
                                          PROGRAM_GGML,         MESSAGE_KV_CACHE,
                                          MESSAGE_ENGINE_START, MESSAGE_STATIC_MEMORY};
    for (size_t i = 0; i < COUNT_OF(SERVERS); i++)
        if (strcmp(figures->kind, SERVERS[i]) == 0 ||
            strcmp(figures->program ?: "", SERVERS[i]) == 0)
            return true;
    return false;
}

static void explain_limits(struct builder *builder, const struct oom_reader *reader,
                           const struct oom_figures *figures) {
#define IS_KIND(name) (strcmp(figures->kind, name) == 0)
    builder_lack(builder, LACK_HISTORY | LACK_KERNELS | LACK_TEARDOWN |
                              (isnan(figures->allocated) ? LACK_ALLOCATED : 0) |
                              (isnan(figures->reserved) ? LACK_RESERVED : 0));
    if (!adds_up(figures))
        builder_notice(builder,
                       "The numbers do not add up: the pool claims more than the card's %s. It "
                       "counts memory that is not on the card, as with vLLM's sleep mode, managed "
                       "memory, or Windows' shared GPU memory",
                       as_bytes(figures->capacity).text);
    if (figures->allowed > 0 && (IS_KIND(MESSAGE_TORCH) || IS_KIND(MESSAGE_CUPY)))
        builder_notice(builder, "The job limited its own pool to %s",
                       as_bytes(figures->allowed).text);
    if (figures->private_pools > 0)
        builder_notice(builder, "%s of what is allocated is in private pools, such as CUDA graphs'",
                       as_bytes(figures->private_pools).text);
    if (IS_KIND(MESSAGE_XLA) && !(figures->allocated >= figures->allowed / 2))
        builder_notice(builder, "JAX and TensorFlow take most of the card as they start, so a "
                                "second process on it starves. XLA_PYTHON_CLIENT_PREALLOCATE=false "
                                "or TF_FORCE_GPU_ALLOW_GROWTH=true stops that");
    if (reader->count > 1)
        builder_notice(builder, "Of %s out-of-memory messages, this is the last that has figures",
                       as_count(reader->count).text);
    if (!is_from_server(figures))
        builder_notice(builder,
                       "A message shows one moment, in rounded figures. It cannot tell a leak from "
                       "a step that needs too much. For that: vramtrace run -- python %s",
                       script_of(&reader->traceback));
}

void oom_events_write(const struct oom_reader *reader, struct trace_writer *out, uint64_t time_ns) {
    struct builder counted = builder_for(reader, out);
    struct builder *builder = &counted;
    struct oom_figures gathered = gather_figures(builder, reader);
    const struct oom_figures *figures = &gathered;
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

    for (size_t i = 0; i < figures->process_count; i++)
        builder_event(builder, &(struct event){.kind = EVENT_PROCESS_SAMPLE,
                                               .time_ns = time_ns,
                                               .device = device,
                                               .pid = whole(figures->processes[i].pid),
                                               .bytes = whole(figures->processes[i].bytes)});

    event.kind = EVENT_FAILURE;
    event.bytes = whole(figures->requested);
    event.stack = add_stack(builder, reader);
    if (reader->count || reader->tables.summary.failures)
        builder_event(builder, &event);
    explain_limits(builder, reader, figures);
    builder_finish(builder, SOURCE_MESSAGE);
}
