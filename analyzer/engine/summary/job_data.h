// Some of a trace's strings may hold the job's data: a dict's key, a value in a compiler's guard,
// the name of a range. What is made to be shared shows them only as far as they are words of the
// job's own code, and has "…" for the rest.
#pragma once

#include "analyzer/base/text.h"
#include "schema/trace_reader.h"

// The words that may be shown. It starts as zeros, with a trace or with none.
struct code_words {
    const struct trace *trace;
    bool leaves_out_source;
    struct code_word *all; // an stb_ds map, filled at the first use
};

void code_words_deinit(struct code_words *words);

enum job_text {
    TEXT_PATH,      // of a holder or a layer; or any text that has such paths in it
    TEXT_GUARD,     // a compiler's reason
    TEXT_ARGUMENTS, // a compile's signature
    TEXT_LABEL      // of a range or a mark
};

const char *without_job_data(struct code_words *words, enum job_text kind, const char *text,
                             struct texts *texts);
