// What the simulated device and the sandbox say of a job, in the file of `simgpu --notes`.
#pragma once

#include "analyzer/base/text.h"

// X(NAME, the first word of a line). docs/simgpu.md says what follows each.
#define NOTE_KINDS(X) \
    X(UNSUPPORTED, "unsupported") \
    X(NO_WORKSPACE, "no-workspace") \
    X(WORST_CASE, "worst-case") \
    X(UNKNOWN_SHAPE, "unknown-shape") \
    X(EVEN, "even") \
    X(SEARCHED, "searched") \
    X(NO_KERNEL, "no-kernel") \
    X(NCCL, "nccl") \
    X(CONVOLUTION, "convolution") \
    X(UPLOAD, "upload") \
    X(HELD, "held") \
    X(REFUSED, "refused") \
    X(NO_ROOM, "no-room") \
    X(FAILED, "failed") \
    X(CPU_BUILD, "cpu-build") \
    X(RANK, "rank") \
    X(OPTIMIZER, "optimizer") \
    X(UPDATE, "update") \
    X(FOLLOWED, "followed") \
    X(SHORTENED, "shortened") \
    X(DATA, "data") \
    X(GROWTH, "growth") \
    X(PHASE, "phase") \
    X(UNREACHED, "unreached") \
    X(SKIPPED_BRANCH, "skipped-branch") \
    X(SWALLOWED, "swallowed") \
    X(CRASHED, "crashed") \
    X(EXIT, "exit") \
    X(OFFERS, "offers") \
    X(APPLIED, "applied") \
    X(HUB, "hub") \
    X(HOLLOW, "hollow") \
    X(OFFLOADED, "offloaded") \
    X(SERVING, "serving") \
    X(SERVED, "served") \
    X(OUR_FAULT, "our-fault") \
    X(STOPPED, "stopped")

enum note_kind {
#define X(NAME, word) NOTE_##NAME,
    NOTE_KINDS(X)
#undef X
    NOTE_LIMIT
};

struct simulator_notes {
    const char **of_kind[NOTE_LIMIT]; // stb_ds arrays of the rest of each line, with none twice
    struct texts texts;
};

// In place of those that it had. A file that is not there yet has none.
void simulator_notes_read(struct simulator_notes *notes, const char *path);
void simulator_notes_deinit(struct simulator_notes *notes);

// Of the numbers that a kind's notes begin with.
int64_t notes_largest(const struct simulator_notes *notes, enum note_kind kind);
int64_t notes_sum(const struct simulator_notes *notes, enum note_kind kind);

// NULL if there is none.
static inline const char *first_note(const struct simulator_notes *notes, enum note_kind kind) {
    return notes->of_kind[kind] ? *notes->of_kind[kind] : NULL;
}
