// Decodes a trace's events and does nothing with them: the least that a report can cost.
#include <stdio.h>

#include "schema/trace_cursor.h"

static void count_event(void *count, const struct event *event) {
    (void)event;
    ++*(size_t *)count;
}

int main(int argc, char **argv) {
    struct error error = {"usage: decode_only TRACE"};
    struct trace *trace = argc == 2 ? trace_open(argv[1], &error) : NULL;
    size_t count = 0;
    if (!trace || !trace_scan(trace, count_event, &count, &(struct trace_losses){0}, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%zu events\n", count);
    trace_close(trace);
    return 0;
}
