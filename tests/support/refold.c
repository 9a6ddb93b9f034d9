// Folds trace.db as hard as the tracer could have, a piece at a time, so that one run can be
// reported on both whole and folded. usage: refold NEW_TRACE BUDGET_BYTES
#include <stdio.h>

#include "schema/basics.h"
#include "schema/trace_copy.h"
#include "schema/trace_cursor.h"
#include "tracer/core/writer/budget.h"

#define CHUNKS_IN_BUDGET 8

struct copy {
    struct trace_writer *out;
    struct budget budget;
};

static void do_nothing(struct trace_writer *trace) {
    (void)trace;
}

static void copy_event(void *context, const struct event *event) {
    struct copy *copy = context;
    trace_writer_add_event(copy->out, event);
    static uint64_t tried_at;
    if (trace_writer_bytes(copy->out) != tried_at)
        budget_keep(&copy->budget, copy->out);
    tried_at = trace_writer_bytes(copy->out);
}

// The tables come last, so that the budget is the events' alone.
int main(int argc, char **argv) {
    struct error error = {"usage: refold NEW_TRACE BUDGET_BYTES"};
    struct trace *trace = argc == 3 ? trace_open("trace.db", &error) : NULL;
    struct copy copy = {trace ? trace_writer_create(argv[1], &error) : NULL,
                        {.breathe = do_nothing}};
    if (!copy.out)
        return puts(error.message);
    copy.budget.bytes = strtoull(argv[2], NULL, 10);
    trace_writer_limit_chunks(copy.out, copy.budget.bytes / CHUNKS_IN_BUDGET);
    trace_scan(trace, copy_event, &copy, &(struct trace_losses){0}, &error);
    trace_copy_tables(trace, copy.out);
    return !trace_writer_commit(copy.out, &error);
}
