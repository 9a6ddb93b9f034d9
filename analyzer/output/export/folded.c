#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/base/text.h"
#include "analyzer/output/export/exports.h"

static void put_frame(const struct frame *frame, FILE *out) {
    struct texts texts = {0};
    const char *function = function_name(&texts, frame->function);
    AUTO_FREE char *label = escape_for_terminal(
        frame->line ? text_format(&texts, "%s (%s:%u)", function, frame->file, frame->line)
                    : text_format(&texts, "%s (%s)", function, basename(frame->module)));
    for (char *at = label; (at = strchr(at, ';'));)
        *at = ',';
    fprintf(out, ";%s", label);
    texts_deinit(&texts);
}

static void put_stack(const struct trace *trace, uint32_t stack, FILE *out) {
    uint32_t chain[TRACE_MAX_STACK_DEPTH];
    size_t depth = 0;
    for (; stack; stack = trace->stacks[stack].parent)
        chain[depth++] = stack;
    if (!depth)
        fputs(";(no stack)", out);
    while (depth)
        put_frame(innermost_frame(trace, chain[--depth]), out);
}

static void put_device(const struct summary *run, uint32_t device, FILE *out) {
    const struct snapshot *peak = snapshot_at(run, device, MOMENT_PEAK);
    if (!peak)
        return;
    AUTO_FREE uint64_t *bytes = zeroed_array(run->trace->stack_count, sizeof *bytes);
    FOR_EACH (block, peak->blocks)
        if (counts_as_allocated(block->account))
            bytes[run->sites[block->site].key.shown_stack] += block->bytes;
    for (uint32_t stack = 0; stack < run->trace->stack_count; stack++) {
        if (!bytes[stack])
            continue;
        fprintf(out, "GPU %u", device);
        put_stack(run->trace, stack, out);
        fprintf(out, " %" PRIu64 "\n", bytes[stack]);
    }
}

bool export_folded(struct input input, FILE *out, struct error *error) {
    struct recording recording;
    bool is_read = recording_read(&recording, input, (struct engine_options){0}, error) &&
                   recording_has_blocks(&recording, error);
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES && is_read; device++)
        put_device(recording.summary, device, out);
    recording_deinit(&recording);
    return is_read;
}
