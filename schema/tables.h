// The identity of a trace file, and the rows of its small tables (schema.sql).
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACE_APPLICATION_ID 0x5652414d // "VRAM"
#define TRACE_FORMAT_VERSION 1

// Limits that the writer keeps to and the reader enforces.
#define TRACE_MAX_DEVICES 64
#define TRACE_MAX_POOLS 4095
#define TRACE_MAX_STACK_DEPTH 1024
// No size or time in a real run comes near these, and sums of smaller ones do not overflow.
#define TRACE_MAX_BYTES (1ULL << 48)
#define TRACE_MAX_NS (1ULL << 62)

// Keys of the `run` table.
#define RUN_COMMAND "command"
#define RUN_DIRECTORY "directory"
#define RUN_HOST "host"
#define RUN_RANK "rank" // present when a launcher gave the process one
#define RUN_PID "pid"
#define RUN_NVML_PID "nvml_pid" // the host's, inside a container
#define RUN_STARTED_UNIX_NS "started_unix_ns"
#define RUN_CUPTI "cupti" // its path
#define RUN_CUPTI_VERSION "cupti_version"
#define RUN_PYTHON "python"
#define RUN_DRIVER_CALLS "driver_calls"     // present when CUPTI let us see them
#define RUN_UTC_OFFSET "utc_offset_seconds" // of the job's time zone
#define RUN_COMPILES "compiles"             // present when compiles could be seen
#define RUN_HOLDERS "holders"               // present when scans looked for them
#define RUN_ALLOCATOR "allocator"           // PyTorch's settings, where there are any
#define RUN_BATCH_SETTING "batch_setting"   // Trainer's, for all of the process's cards
#define RUN_BATCH_SIZE "batch_size"         // with which Trainer made its loader
#define RUN_SETTINGS "settings"             // of Trainer or Lightning, as "name=value, name=value"
#define RUN_LOG "log"                       // present when this was made from logs alone
#define RUN_SIMULATED "simulated"           // present when the device was not real
#define RUN_FINISHED "finished" // present when the job exited and the tracer closed the file
#define RUN_STOPPED "stopped"   // if not empty, why recording ended while the process went on
#define RUN_KILLED "killed"     // present when `run` saw a signal kill it: that signal's number
#define RUN_CUT "cut"           // present when the file that this was made from was cut or damaged
#define RUN_LEVEL "level"
#define RUN_UNTIMED "untimed" // present when kernels were not timed
#define RUN_BUDGET "budget"   // in bytes; 0 for none
#define RUN_FOLDED "folded"   // present when some of it has been
#define RUN_SOURCE "source"   // present when this was made from another tool's file
#define RUN_LACKS \
    "lacks" // what that file, or the level, does not give: a set of enum lack, in decimal

#define RUN_ROWS "rows" // lines, rows or entries of that file
#define RUN_ROWS_NOT_UNDERSTOOD "rows_not_understood"

// What an out-of-memory message says beyond the events that it becomes. Sizes are bytes, in
// decimal.
#define RUN_MESSAGE "message"               // its kind
#define RUN_MESSAGE_NAME "message_name"     // of the operation or the call that failed
#define RUN_MESSAGE_TENSOR "message_tensor" // the type and shape of the request, or of the buffer
#define RUN_MESSAGE_BUFFER "message_buffer" // a compiled program's largest
#define RUN_MESSAGE_LIMIT "message_limit"
#define RUN_MESSAGE_TOKENS "message_tokens"   // that a KV cache could hold
#define RUN_MESSAGE_PROGRAM "message_program" // the server or library that ran the job
#define RUN_MESSAGE_WEIGHTS "message_weights"
#define RUN_MESSAGE_SHARE "message_share" // the least that SGLang asks for, in thousandths
#define RUN_MESSAGE_FAILURES "message_failures"
#define RUN_MESSAGE_PEAK_ALLOCATED "message_peak_allocated"
#define RUN_MESSAGE_PEAK_RESERVED "message_peak_reserved"

#define MESSAGE_TORCH "torch"
#define MESSAGE_SUMMARY "memory-summary"
#define MESSAGE_PADDLE "paddle"
#define MESSAGE_CUPY "cupy"
#define MESSAGE_MINDSPORE "mindspore"
#define MESSAGE_XLA "xla"
#define MESSAGE_ONNX "onnxruntime"
#define MESSAGE_KV_CACHE "kv-cache"
#define MESSAGE_ENGINE_START "engine-start"
#define MESSAGE_LIBRARY "library"
#define MESSAGE_CUDA "cuda"
#define MESSAGE_NCCL "nccl"
#define MESSAGE_GGML "ggml"
#define MESSAGE_STATIC_MEMORY "static-memory" // SGLang's weights and cache

#define PROGRAM_VLLM "vLLM"
#define PROGRAM_SGLANG "SGLang"
#define PROGRAM_DEEPSPEED "DeepSpeed"
#define PROGRAM_GGML "llama.cpp"
#define PROGRAM_RAY "Ray"

#define STOPPED_BY_EXEC "exec"
#define STOPPED_BY_BUDGET "budget"

#define SOURCE_SNAPSHOT "snapshot"
#define SOURCE_PROFILER "profiler"
#define SOURCE_NSIGHT "nsight"
#define SOURCE_SMI "nvidia-smi"
#define SOURCE_MESSAGE "message"

enum lack {
    LACK_HISTORY = 1, // it shows one moment
    LACK_ALLOCATED = 2,
    LACK_RESERVED = 4,
    LACK_KERNELS = 8,
    LACK_CLOCK = 16,
    LACK_LOOPS = 32,   // what repeats in it could as well be layers as steps
    LACK_TEARDOWN = 64 // it ends while the job runs
};

// How a notice begins that was made in reading a log, not while recording.
#define LOG_NOTICE_START "The log "

// The name of the mark that vramtrace_step() makes.
#define MARKED_STEP "vramtrace step"

// How the file names of the Python helper's frames begin.
#define HELPER_FILE_PREFIX "<vramtrace>/"

struct device {
    const char *name;
    const char *uuid;
    uint64_t total_bytes;
};

enum language {
    LANGUAGE_NATIVE,
    LANGUAGE_PYTHON
};

// Text that is unknown is empty, never NULL.
struct frame {
    enum language language;
    const char *module; // the shared object or executable, for native code
    const char *function;
    const char *file;
    uint32_t line;
    const char *source;     // the text of that line
    bool is_last_statement; // nothing follows it in its Python function or file
    uint64_t offset;        // of the call in its module, where there is no line
};

struct stack {
    uint32_t parent;
    uint32_t frame;
};
