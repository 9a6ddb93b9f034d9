#include "tracer/core/writer/budget.h"

#include "schema/basics.h"
#include "tracer/core/writer/stretch.h"

// The rest is for what is written while a fold is under way.
#define SHARE_TO_FOLD_AT 0.8
// Every fold reads the start again, and takes a byte of memory for each event of its piece.
#define START_PART 8
#define END_PART 4
#define LARGEST_START (2 * MIB)
#define LARGEST_PIECE (8 * MIB)
#define MOST_EVENTS_IN_PIECE 8000000

static void choose_start(struct budget *budget, struct trace_writer *trace) {
    uint64_t room = MIN(budget->bytes / START_PART, LARGEST_START);
    struct chunk chunk;
    for (uint64_t bytes = 0;
         bytes < room && trace_writer_next_chunk(trace, &budget->last_whole_chunk, &chunk);)
        bytes += chunk.size;
    budget->last_folded_chunk = budget->last_whole_chunk;
}

// The folds so far, and a piece that would halve the trace. The newest chunks always stay whole:
// steps are found in them. False if there is no piece.
static bool choose_stretch(const struct budget *budget, struct stretch *stretch) {
    uint64_t bytes = trace_writer_bytes(stretch->trace);
    uint64_t whole_bytes = trace_writer_bytes_after(stretch->trace, budget->last_folded_chunk);
    uint64_t most = whole_bytes - MIN(whole_bytes, budget->bytes / END_PART);
    uint64_t wanted = MIN(bytes - MIN(bytes, budget->bytes / 2), LARGEST_PIECE);
    uint64_t piece_bytes = 0;
    uint64_t piece_events = 0;
    struct chunk chunk;
    for (int64_t id = stretch->after_chunk; piece_bytes < wanted &&
                                            piece_events < MOST_EVENTS_IN_PIECE &&
                                            trace_writer_next_chunk(stretch->trace, &id, &chunk);) {
        if (id > budget->last_folded_chunk) {
            if (piece_bytes + chunk.size > most)
                break;
            piece_bytes += chunk.size;
            piece_events += chunk.events;
        }
        stretch->first_ns = stretch->event_count ? stretch->first_ns : chunk.first_ns;
        stretch->last_ns = MAX(stretch->last_ns, chunk.last_ns);
        stretch->event_count += chunk.events;
        stretch->last_chunk = id;
    }
    return piece_bytes && stretch->event_count < BEFORE_STRETCH;
}

static bool fold_piece(struct budget *budget, struct trace_writer *trace) {
    if (!budget->last_whole_chunk)
        choose_start(budget, trace);
    struct stretch stretch = {
        .trace = trace, .after_chunk = budget->last_whole_chunk, .breathe = budget->breathe};
    if (!choose_stretch(budget, &stretch) || !(stretch.fates = calloc(stretch.event_count, 1)))
        return false;
    stretch_plan(&stretch);
    int64_t last_chunk = stretch_rewrite(&stretch);
    free(stretch.fates);
    if (!stretch.has_failed) {
        budget->last_folded_chunk = last_chunk;
        trace_writer_set_run(trace, RUN_FOLDED, "1");
    }
    return !stretch.has_failed;
}

void budget_settle(struct budget *budget, struct trace_writer *trace) {
    if (!budget->bytes || !trace_writer_commit(trace, &(struct error){0}))
        return;
    if (trace_writer_bytes(trace) > budget->bytes)
        fold_piece(budget, trace);
    trace_writer_shrink_to(trace, budget->bytes);
}

bool budget_keep(struct budget *budget, struct trace_writer *trace) {
    if (!budget->bytes ||
        (double)trace_writer_bytes(trace) < SHARE_TO_FOLD_AT * (double)budget->bytes)
        return true;
    return fold_piece(budget, trace) || trace_writer_bytes(trace) <= budget->bytes;
}
