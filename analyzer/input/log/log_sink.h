// Where the readers of each log format put the compiles that they find. Times are the log's own,
// and an event's thread is the index of its process; merge.h makes a trace of that.
#pragma once

#include "analyzer/input/log/log_prefix.h"
#include "analyzer/input/log/oom_reader.h"
#include "schema/trace_writer.h"

#define MAX_LOG_PROCESSES 4096
#define MAX_LOG_TEXT_BYTES 512

// A compile that has begun. Its texts are rows of `strings`.
struct log_compile {
    bool is_open;
    uint64_t start_ns;
    struct event event;
};

// One engine in one process.
struct log_process {
    struct process_key {
        uint32_t engine;
        uint32_t rank; // plus 1; 0 if unknown, as the pid is
        uint64_t pid;
    } key;
    uint64_t compiles;
    uint64_t first_ns;
    uint64_t last_ns;
    size_t last_file;
    bool has_clock;

    // For the format's reader.
    struct log_compile pending;
    uint8_t *seen; // an stb_ds array of bits
};

struct log_sink {
    struct trace_writer *writer;
    struct log_process *processes; // an stb_ds map
    size_t file;                   // the index of the one being read
    enum clock_style style;        // of the compiles' times
    uint64_t end_ns;               // the latest time of that style
    uint64_t other_lines;          // since the last compile
    uint64_t events;
    struct text_row *strings;
    struct text_row *stacks;
    struct oom_reader failure;
    // PyTorch's warning that a function has reached its limit, which takes several lines.
    struct {
        unsigned lines_left;
        size_t process;
        uint64_t compiles;
        struct log_compile last;
    } limit;
    bool has_failed; // to write; the writer knows why
};

struct log_message {
    const char *text; // the whole line
    const char *body; // the part after the time, and after the place in MindSpore's source
    struct log_time time;
    bool is_cut;
};

void log_sink_deinit(struct log_sink *sink);

// NULL if there are too many.
struct log_process *log_process(struct log_sink *sink, enum compile_engine engine,
                                const struct log_message *message, uint64_t pid);
// Whether this is the first time that the process mentions this number.
bool log_process_is_new(struct log_process *process, uint64_t number);

// Each returns a row. Beyond a bound on their number, all new texts share one.
uint32_t log_string(struct log_sink *sink, const char *text, size_t size);
uint32_t log_stack(struct log_sink *sink, uint32_t function, const char *file, size_t file_size,
                   uint32_t line);

// `end_ns` is 0 in a log with no times.
void log_add_compile(struct log_sink *sink, struct log_process *process, struct event event,
                     uint64_t end_ns);
void log_flush_other_lines(struct log_sink *sink);

// Takes a literal format, and its arguments.
#define ADD_LOG_NOTICE(writer, ...) \
    do { \
        struct error notice; \
        fail(&notice, LOG_NOTICE_START __VA_ARGS__); \
        trace_writer_add_notice(writer, notice.message); \
    } while (0)
