// What PyTorch's profiler writes for export_memory_timeline(). The raw form lists [nanoseconds,
// action, bytes, category]; the other is [[microseconds…], [[0, bytes of each category…]…]].
#include <ctype.h>
#include <yajl/yajl_parse.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/files/text_lines.h"

#define RAW_FIELDS 4
#define MAX_DEPTH 3
#define MAX_TIMES (1 << 26)

enum {
    PREEXISTING = 1,
    CREATE,
    INCREMENT_VERSION,
    DESTROY
};

static const struct {
    const char *name;
    enum role role;
} CATEGORIES[] = {{"parameters", ROLE_PARAMETER},
                  {"optimizer state", ROLE_OPTIMIZER_STATE},
                  {"inputs", ROLE_OTHER},
                  {"temporaries", ROLE_TEMPORARY},
                  {"activations", ROLE_ACTIVATION},
                  {"gradients", ROLE_GRADIENT},
                  {"autograd's own", ROLE_TEMPORARY},
                  {"unknown", ROLE_OTHER}};
#define CATEGORY_COUNT ((int64_t)COUNT_OF(CATEGORIES))

// The file has no addresses, so a tensor is known by its size and category.
struct alike {
    uint64_t key;
    uint64_t *value; // an stb_ds array of addresses
};

struct reading {
    struct builder *builder;
    int depth;
    int64_t *numbers; // of the innermost list
    int64_t *times;
    size_t rows;
    struct alike *live;
    uint64_t next_address;
    uint64_t changing; // the tensor whose category the next entry gives
    int64_t start_ns;
    uint64_t time_ns;
    int64_t totals[COUNT_OF(CATEGORIES)];
};

static bool recognizes(const struct stream *stream) {
    size_t size;
    const char *at = stream_head(stream, &size);
    for (int i = 0; i < 2; i++, at++)
        if (*(at += strspn(at, " \t\r\n")) != '[')
            return false;
    at += strspn(at, " \t\r\n-");
    return isdigit((unsigned char)*at) && at[strspn(at, "0123456789")] == ',';
}

static uint64_t **alike(struct reading *reading, uint64_t bytes, int64_t category) {
    uint64_t key = bytes * CATEGORY_COUNT + (uint64_t)category;
    if (hmgeti(reading->live, key) < 0)
        hmput(reading->live, key, NULL);
    return &hmgetp(reading->live, key)->value;
}

static void add(struct reading *reading, enum event_kind kind, uint64_t address, uint64_t bytes,
                int64_t category) {
    struct builder *builder = reading->builder;
    uint32_t frame = builder_native_frame(builder, "libtorch", CATEGORIES[category].name);
    builder_event(builder, &(struct event){.kind = kind,
                                           .time_ns = reading->time_ns,
                                           .stack = builder_call(builder, 0, frame),
                                           .origin = ORIGIN_POOL,
                                           .address = address,
                                           .bytes = kind == EVENT_TENSOR ? 0 : bytes,
                                           .role = CATEGORIES[category].role});
}

static bool play(struct reading *reading, int64_t action, int64_t change, int64_t category) {
    if (action < PREEXISTING || action > DESTROY || category < 0 || category >= CATEGORY_COUNT ||
        change < -(int64_t)TRACE_MAX_BYTES || change > (int64_t)TRACE_MAX_BYTES)
        return false;
    uint64_t bytes = (uint64_t)llabs(change);
    uint64_t **addresses = alike(reading, bytes, category);
    if (change < 0) {
        if (!arrlen(*addresses))
            return false;
        reading->changing = arrpop(*addresses);
        if (action != INCREMENT_VERSION)
            add(reading, EVENT_FREE, reading->changing, bytes, category);
    } else if (change > 0) {
        uint64_t address = reading->changing;
        if (action != INCREMENT_VERSION) {
            address = reading->next_address += bytes;
            reading->next_address += bytes;
            add(reading, action == CREATE ? EVENT_ALLOC : EVENT_PRESENT, address, bytes, category);
        }
        arrput(*addresses, address);
        add(reading, EVENT_TENSOR, address, bytes, category);
    }
    return true;
}

// What was there before profiling began has a time of -1.
static void set_time(struct reading *reading, int64_t time_ns) {
    if (time_ns <= 0 || time_ns > (int64_t)TRACE_MAX_NS)
        return;
    reading->start_ns = reading->start_ns ?: time_ns;
    reading->time_ns = MAX(reading->time_ns, (uint64_t)MAX(time_ns - reading->start_ns, 0));
}

// Each category's total stands as one block. All that change go before any comes.
static bool play_totals(struct reading *reading) {
    if (arrlen(reading->numbers) != 1 + CATEGORY_COUNT || reading->rows >= arrlenu(reading->times))
        return false;
    int64_t time_us = reading->times[reading->rows++];
    set_time(reading, MAX(MIN(time_us, INT64_MAX / 1000), 0) * 1000);
    const int64_t *totals = reading->numbers + 1;
    for (int64_t i = 0; i < CATEGORY_COUNT; i++)
        if (totals[i] != reading->totals[i])
            play(reading, DESTROY, -reading->totals[i], i);
    bool is_understood = true;
    for (int64_t i = 0; i < CATEGORY_COUNT; i++) {
        if (totals[i] == reading->totals[i])
            continue;
        bool is_played = totals[i] >= 0 && play(reading, CREATE, totals[i], i);
        reading->totals[i] = is_played ? totals[i] : 0;
        is_understood &= is_played;
    }
    return is_understood;
}

static int on_number(void *context, long long number) {
    struct reading *reading = context;
    arrput(reading->numbers, number);
    return arrlen(reading->numbers) <= MAX_TIMES;
}

static int on_open(void *context) {
    return ++((struct reading *)context)->depth <= MAX_DEPTH;
}

static int on_close(void *context) {
    struct reading *reading = context;
    const int64_t *entry = reading->numbers;
    if (reading->depth == MAX_DEPTH) {
        builder_count(reading->builder, play_totals(reading), NULL);
    } else if (arrlen(entry) == RAW_FIELDS && entry[1] <= DESTROY) {
        set_time(reading, entry[0]);
        builder_count(reading->builder, play(reading, entry[1], entry[2], entry[3]), NULL);
    } else if (!reading->times && !reading->builder->rows) {
        reading->times = reading->numbers;
        reading->numbers = NULL;
    } else if (arrlen(entry)) {
        builder_count(reading->builder, false, NULL);
    }
    arrfree(reading->numbers);
    reading->depth--;
    return true;
}

static bool read_timeline(struct stream *stream, struct builder *builder, struct error *error) {
    static const yajl_callbacks CALLBACKS = {
        .yajl_integer = on_number, .yajl_start_array = on_open, .yajl_end_array = on_close};
    struct text_lines *lines = text_lines_open(stream, builder->path, error);
    if (!lines)
        return false;
    struct reading reading = {.builder = builder};
    yajl_handle parser = yajl_alloc(&CALLBACKS, NULL, &reading);
    yajl_status status = yajl_status_ok;
    for (struct text_line line; status == yajl_status_ok && text_lines_next(lines, &line);)
        status = yajl_parse(parser, (const unsigned char *)line.text, line.size);
    yajl_free(parser);
    text_lines_close(lines);
    for (ptrdiff_t i = 0; i < hmlen(reading.live); i++)
        arrfree(reading.live[i].value);
    hmfree(reading.live);
    arrfree(reading.numbers);
    arrfree(reading.times);
    builder_device(builder, 0, "", 0);
    builder_lack(builder, LACK_RESERVED | LACK_KERNELS | LACK_LOOPS | LACK_TEARDOWN);
    if (reading.depth)
        builder_note_cut(builder, "The timeline is cut short or damaged, and was read up to there");
    builder_notice(builder, "A memory timeline has only the size and purpose of each tensor: no "
                            "lines, steps or cache. For those: " RECORD_IT);
    return reading.next_address ||
           fail(error, "%s is JSON, but not a memory timeline of PyTorch's profiler",
                builder->path);
}

const struct importer TIMELINE_IMPORTER = {SOURCE_PROFILER, recognizes, read_timeline};
