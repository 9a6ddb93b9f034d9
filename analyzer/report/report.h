// A finished report. Renderers format it and decide nothing.
#pragma once

#include <math.h>

#include "analyzer/base/text.h"
#include "analyzer/engine/summary/ledger.h"
#include "analyzer/engine/summary/shape.h"

// A figure that the input cannot give. A real number that it cannot give is NAN.
#define UNKNOWN (-1)

// How the notice begins that a job may still be running.
#define NOT_CLOSED "The trace was not closed"

enum verdict {
    VERDICT_INCONCLUSIVE,
    VERDICT_STABLE,
    VERDICT_GROWING,
    VERDICT_OOM
};

// Text that is unknown is empty, and a line that is unknown is 0.
struct place {
    const char *file;
    uint32_t line;
    const char *function;
    const char *source;
    const char *module;
    uint64_t offset; // in the module, where there is no line
};

struct rate {
    double per_step;
    double per_second;
};

#define LIBRARY_LINES 3

// Where in the job something happened. Each text is NULL if that is not known.
struct whereabouts {
    const char
        *phase; // "loading", "forward", "backward", "optimizer", "evaluation" or "generation"
    const char *layer;
    struct place library;  // the line of a Python library, below the user's own
    const char *operation; // of TensorFlow's
};

// One line's part in a finding.
struct share {
    struct place place;
    struct place caller; // given where its function is called from several lines
    bool has_caller;
    bool is_borrowed; // made on a thread with no Python frames, while this line ran
    int64_t bytes;
    struct rate rate;
    uint32_t stack; // of its largest site, while the report is being made
    // The lines inside a library that made most of it. The first with no line ends them.
    struct library_share {
        struct place place;
        int64_t bytes;
    } library[LIBRARY_LINES];
};

struct recompile_facts {
    const char *engine; // NULL in any other kind of finding
    const char *name;
    int64_t count;
    bool is_coming;
    double seconds;
    double bytes_per_compile;
    double host_bytes_per_compile;
    const char *cause; // one word
    const char *reason;
};

struct segment_facts {
    int64_t bytes; // of one; 0 where a finding has no segments
    int64_t count;
    double steps_between;
    double compiles_between;
};

// A Python path that was found to hold some of a finding's blocks.
struct held_by {
    const char *text; // all of it, in words
    const char *path;
    const char *scope;
    int64_t bytes;
    int64_t blocks;
    int64_t step; // of the scan
};

// What a model of PyTorch's allocator made of the run's requests, under one setting.
struct setting_outcome {
    const char *setting;
    int64_t peak_reserved;
    bool fits;
    bool is_advised;
};

// When a finding is kept.
enum standing {
    STANDING_ALWAYS,
    STANDING_SUSPECT,    // only as the cause of a failure
    STANDING_WARNING,    // only if nothing grows on its device
    STANDING_LAST_RESORT // only if nothing else is the cause
};

struct finding {
    const char *kind;
    const char *summary;
    const char *evidence;
    const char *confidence; // "high" or "medium"
    const char *fix;        // NULL if nothing that was recorded points to one
    enum standing standing;
    bool would_have_fitted; // the request that failed, without this
    uint32_t device;
    int64_t bytes;
    struct rate rate;
    int64_t since_step;
    bool is_growth; // it adds to the run's growth, and is not another finding's bytes again
    bool is_on_host;
    bool is_cause; // of the failure, where growth is not
    double share_of_growth;
    uint64_t slack; // taken from the driver, but not yet used up
    struct whereabouts where;
    const char *site_label; // NULL for "made at"
    struct recompile_facts recompile;
    struct segment_facts segments;
    struct share *shares;             // largest first; never empty
    struct held_by *holders;          // largest first
    struct setting_outcome *settings; // the run's own first
    const char **kernels;
    const char *kernel_evidence; // NULL if launches were not recorded
    size_t *ranks;               // in a merged report: those that have it
    const char *ranks_text;
};

#define MAX_TENSOR_GROUPS 100

// X(NAME, JSON word, words)
#define AGES(X) \
    X(THIS_PASS, "this_pass", NULL) \
    X(EARLIER_PASS, "earlier_pass", "from an earlier pass") \
    X(EARLIER_STEP, "earlier_step", "from an earlier step") \
    X(START, "start", "from the start")

enum age {
#define X(NAME, key, words) AGE_##NAME,
    AGES(X)
#undef X
    AGE_LIMIT
};

#define X(NAME, key, words) {key, words},
static const struct ledger_name AGE_NAMES[] = {AGES(X)};
#undef X

// Live tensors of one shape, type, operator, role, age and line; or blocks of one size, where no
// shape is known. Each text is NULL if it is not known.
struct tensor_group {
    int64_t bytes;
    int64_t count;
    struct shape shape;
    enum ledger_part part; // PART_LIMIT if the job's tensors have no known roles
    int64_t since_step;    // of the oldest
    enum age age;
    struct place place;
    struct place library; // the line of a Python library, below the user's own
    const char *holder;   // of most of them
    const char *operator_name;
    const char *copy_of; // the layers whose weights they are, in another type
    const char *purpose; // where that says more than the part
};

// Reserved, and in no block: at the failure, or else the end.
struct idle_pool {
    uint32_t device;
    const char *name;
    int64_t bytes;
    int64_t reserved;
};

// Bytes of one type.
struct typed_bytes {
    const char *dtype; // empty if it is not known
    const char *role;  // "trained", "frozen" or "optimizer_state"
    int64_t bytes;
};

// What a PyTorch job was doing at the failure, or else the peak. A truth is 0, 1 or UNKNOWN, and a
// text that is not known is NULL.
struct job_facts {
    const char *model; // NULL if no call of one was recorded
    struct shape *inputs;
    int64_t is_training; // by its mode
    int64_t has_gradients;
    int64_t has_autocast;
    int64_t has_checkpointing; // that really ran
    struct typed_bytes *state;
    const char *optimizer;
    const char *settings;
    const char *conflict; // between a setting and a fact
    const char **lines;   // all but that, in words; NULL if there are no facts
};

struct oom {
    uint32_t device;
    uint64_t requested; // 0 if the input does not say
    struct place place;
    int64_t capacity;
    int64_t allocated;
    int64_t cached;
    int64_t outside;
    int64_t free;
    int64_t largest_piece; // of what is cached
    int64_t lacking;       // had the cache been of use whole; negative if it would have done
    struct share *pins;    // where much is cached, and it would have done
    const char *cause;     // the first finding's kind
    const char *explanation;
    struct whereabouts where;
    const char *call;   // the driver's that failed, if it was no allocation
    bool is_on_host;    // and the figures are then the host's
    struct shape shape; // of the request
    const char *operator_name;
};

// Of the fullest device. Figures that are not known are UNKNOWN.
struct need {
    uint32_t device;
    int64_t peak_allocated;
    int64_t peak_reserved;
    int64_t total;    // with the context and all else that the job takes of the card
    int64_t overhead; // that part of it
    int64_t least;    // with which it would run, by emptying its cache
    int64_t low;
    int64_t high;
    int64_t room;     // that the card has for the job's blocks
    bool is_at_least; // the job died before its peak
    bool fits;
    const char *text;    // NULL unless it is the answer
    const char *command; // that measures the rest of a job that died; or NULL
};

struct change_advice {
    const char *change; // one word
    const char *text;
    int64_t acts_on;   // bytes, at the failure or the peak
    const char *phase; // "evaluation" or "generation", if it is for that alone; or NULL
    // These are UNKNOWN unless it was run, or exactly replayed.
    int64_t peak_allocated;
    int64_t fits;
    int64_t total;       // as in `struct need`; only if it was run
    const char *cost;    // or NULL
    const char *untried; // why `simulate` did not run it; or NULL
    const char *outcome; // a server's answer with it; or NULL
};

static inline struct change_advice unmeasured_change(const char *change, const char *text,
                                                     int64_t acts_on) {
    return (struct change_advice){
        change, text, acts_on, .peak_allocated = UNKNOWN, .fits = UNKNOWN, .total = UNKNOWN};
}

struct device_summary {
    uint32_t id;
    const char *name;
    int64_t capacity;
    int64_t peak_allocated;
    int64_t peak_reserved;
    int64_t outside;
};

struct pool_summary {
    int64_t id;
    const char *name; // empty if the input does not say
    const char *kind;
    const char *location;
    int64_t device; // UNKNOWN on the host
    int64_t peak_allocated;
    int64_t final_allocated;
    int64_t peak_reserved;
    int64_t final_reserved;
};

// One of those that another tool's file lists.
struct process_summary {
    uint64_t pid;
    const char *name; // empty if the input does not say
    uint32_t device;
    int64_t peak;
    int64_t last;
    enum verdict verdict;
    double bytes_per_second;
};

struct engine_summary {
    const char *engine;
    int64_t count;
    double seconds;
};

// One process of a merged report.
struct rank {
    const char *name;
    int64_t number;
    bool is_numbered; // its number is its own, and is its name
    const char *path;
    const char *host;
    enum verdict verdict;
    const char *headline;
    int64_t steps;
    int64_t peak_allocated;
    struct rate growth;
    const char *difference; // from the others; NULL if there is none
};

// X(group, name): whole numbers of the report, under their keys in JSON.
#define REPORT_EVENTS(X) \
    X(events, allocations) \
    X(events, frees) \
    X(events, kernels) \
    X(events, kernel_times) \
    X(events, copies) \
    X(events, memsets) \
    X(events, ranges) \
    X(events, graph_launches) \
    X(events, graph_updates) \
    X(events, dropped) \
    X(events, retries)
#define REPORT_MEMORY(X) \
    X(memory, peak_allocated) \
    X(memory, final_allocated) \
    X(memory, peak_reserved) \
    X(memory, final_reserved) \
    X(memory, peak_framework_library) \
    X(memory, peak_pinned) \
    X(memory, final_host)

// Arrays are stb_ds's, and all text belongs to `texts`.
struct report {
    enum verdict verdict;
    const char *headline;
    struct finding *findings; // by bytes explained
    const char **notices;

    bool has_oom;
    struct oom oom;
    struct need need;
    struct change_advice *changes; // best first
    struct held_by *holders;       // largest first; only of a job that was inspected
    struct tensor_group *tensors;  // at the failure, or else the peak; largest first
    int64_t unlisted_tensor_bytes;
    struct idle_pool *idle_pools; // those that are large
    struct job_facts job;
    struct rate growth;
    double steps_until_full;
    double seconds_until_full;

    int64_t steps;
    const char *step_source; // NULL with no steps
#define X(group, name) int64_t name;
    struct {
        REPORT_EVENTS(X)
    } events;
    struct {
        REPORT_MEMORY(X)
    } memory;
#undef X
    struct {
        int64_t count, graph_ids;
        double seconds;
        struct engine_summary *engines;
    } compiles;
    struct device_summary *devices;
    struct pool_summary *pools;
    struct process_summary *processes; // those that grow first, then the largest
    struct ledger *ledgers;            // by device, then moment

    const char *path;
    const char *source; // the kind of file that was imported; NULL for the tracer's own
    int64_t rows;       // of that file
    int64_t rows_not_understood;
    const char *command;
    const char *host;
    int64_t rank;
    struct rank *ranks; // only in a merged report
    size_t shown_rank;  // whose run, ledgers and failure it has
    double seconds;
    bool is_simulated;
    bool is_on_cpu;
    bool was_stopped; // the recording, while the job went on
    bool is_finished;

    struct texts texts;
};

void finding_deinit(struct finding *finding);
void report_deinit(struct report *report);

const char *verdict_name(enum verdict verdict);

// NULL if that moment never came on the device.
const struct ledger *report_ledger(const struct report *report, uint32_t device,
                                   const char *moment);

static inline bool place_is_known(struct place place) {
    return place.line || (place.module && *place.module);
}

bool is_same_place(struct place a, struct place b);

// "train.py:41", or "forward() at train+0x1a2b" where there is no line.
const char *place_label(struct place place, struct texts *texts);

// "a request for 2.0 GiB failed at train.py:41", without what is not known.
const char *oom_text(const struct oom *oom, struct texts *texts);

// "the forward pass, in layer model.h.3"; NULL if neither is known.
const char *whereabouts_text(struct whereabouts where, struct texts *texts);
// "1.0 MiB a step", or "a second" where there are no steps.
const char *rate_text(struct rate rate, struct texts *texts);
// "118 × bfloat16 [4096, 1024]", or with a size for the shape.
const char *tensor_group_text(const struct tensor_group *group, struct texts *texts);
