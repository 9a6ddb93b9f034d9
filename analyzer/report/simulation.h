// What is known of a job on a simulated card besides its trace, and the answer to "will it fit?".
#pragma once

#include "analyzer/base/text.h"
#include "analyzer/input/simulator_notes.h"

struct card {
    const char *name; // NULL for one that is known only by its size
    int64_t offered;  // to a process
    int64_t context;
};

// X(NAME, JSON word)
#define ENDINGS(X) \
    X(NONE, "running") \
    X(FINISHED, "finished") \
    X(FAILED, "failed") \
    X(STEPS, "steps") \
    X(SETTLED, "settled") \
    X(GROWING, "growing") \
    X(STALLED, "stalled") \
    X(INTERRUPTED, "interrupted")

enum ending {
#define X(NAME, word) ENDING_##NAME,
    ENDINGS(X)
#undef X
};

enum answer {
    ANSWER_CANNOT_TELL,
    ANSWER_FITS,
    ANSWER_DOES_NOT_FIT
};

// What an inference server made of the card. Bytes are those on one card.
struct serving {
    const char *server; // NULL if the job has none
    bool starts;
    int64_t kv_cache_bytes;
    int64_t kv_cache_tokens;
    int64_t context;         // that it was asked for
    int64_t longest_context; // that it serves; or, if it does not start, could
    int64_t request_bytes;   // of the cache, for one request of that context
    int64_t lacking;         // for one such request; negative if there is room
    int64_t least_card;      // on which it would start
    int64_t cards;
};

// Arrays are stb_ds's.
struct simulation {
    struct card card;
    struct card *cards; // all that are known, smallest first
    struct simulator_notes notes;
    struct simulator_notes last_progress; // where a job that we ended had got to
    enum ending ending;
    int status;       // of a job that ended by itself, as a shell would give it
    size_t processes; // that used a card
    const char *gap;  // what is missing from any of their traces; or NULL

    int64_t agrees;        // with a recording: 0, 1 or UNKNOWN
    const char *agreement; // in words; or NULL

    struct serving serving;
    int64_t host_bytes;    // the peak of all the job's processes together, with pinned memory
    int64_t managed_bytes; // which are no part of the need

    enum answer answer;
    bool lists_cards; // which takes the whole need
    const char **cards_that_fit;
    const char **not_reached; // parts of a job that this run may not have come to
    const char **shortened;   // loops, and the data that was read for them
    const char **assumptions;
    struct texts texts;
};

void simulation_deinit(struct simulation *simulation);

// Of one process.
static inline int64_t nccl_bytes(const struct simulation *simulation) {
    return notes_sum(&simulation->notes, NOTE_NCCL) / (int64_t)(simulation->processes ?: 1);
}
