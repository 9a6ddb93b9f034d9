// The SQLite exports of Nsight Systems. All its processes are read, one after another.
#include <inttypes.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/common/sorter.h"
#include "analyzer/input/nsight/nsight_tables.h"

#define MEMORY "CUDA_GPU_MEMORY_USAGE_EVENTS"
#define KERNELS "CUPTI_ACTIVITY_KIND_KERNEL"
#define CALLS "CUPTI_ACTIVITY_KIND_RUNTIME"
#define OF_PROCESS(column) " WHERE " column " >> 24 = %" PRId64

// Times can be before the session's start.
#define TIME_OFFSET (1LL << 60)
#define MAX_PROCESSES 255
// Processes use the same addresses, so each has its index put above them.
#define PROCESS_SHIFT 56
#define OUT_OF_MEMORY 2 // for the runtime and for the driver

// ENUM_CUDA_MEM_KIND, and the types of NVTX_EVENTS.
enum {
    KIND_PAGEABLE,
    KIND_PINNED,
    KIND_DEVICE,
    KIND_ARRAY,
    KIND_MANAGED,
    KIND_STATIC,
    KIND_MANAGED_STATIC
};
enum {
    NVTX_MARK = 34,
    NVTX_PUSH_POP = 59,
    NVTX_START_END = 60
};

struct reading {
    struct nsight nsight;
    struct sorter *sorter;
    struct process {
        int64_t id;
        uint32_t name;
        uint8_t devices[TRACE_MAX_DEVICES]; // by CUDA's number for each
        uint64_t bytes[TRACE_MAX_DEVICES];
    } * processes;   // an stb_ds array, the busiest first
    uint8_t process; // that is being read
    bool has_system_numbers;
    bool is_used[TRACE_MAX_DEVICES];
    uint64_t ranges;
    uint64_t graphs_made;
    uint64_t graphs_destroyed;
    bool has_memory;
    bool has_kernels;
    bool has_torch;
};

static bool recognizes(const struct stream *stream) {
    size_t size;
    const char *head = stream_head(stream, &size);
    return starts_with(head, "SQLite format 3") && memmem(head, size, "StringIds", 9);
}

static uint64_t time_at(sqlite3_stmt *row, int column) {
    int64_t time_ns = sqlite3_column_int64(row, column);
    return (uint64_t)(MAX(MIN(time_ns, TIME_OFFSET), -TIME_OFFSET) + TIME_OFFSET);
}

static uint32_t thread_at(sqlite3_stmt *row, int column) {
    return (uint32_t)(row_number(row, column) & ((1U << NSIGHT_THREAD_BITS) - 1));
}

static bool has(const struct reading *reading, const char *table, const char *column) {
    return foreign_has(&reading->nsight.database, table, column);
}

static const char *or_null(const struct reading *reading, const char *table, const char *column) {
    return has(reading, table, column) ? column : "NULL";
}

static uint64_t pid_of(const struct process *process) {
    return (uint64_t)process->id & ((1 << NSIGHT_THREAD_BITS) - 1);
}

static void add_process(struct reading *reading, int64_t id) {
    FOR_EACH (known, reading->processes)
        if (known->id == id)
            return;
    struct process process = {.id = id};
    for (uint8_t device = 0; device < TRACE_MAX_DEVICES; device++)
        process.devices[device] = device;
    if (arrlen(reading->processes) < MAX_PROCESSES)
        arrput(reading->processes, process);
    else
        builder_count(reading->nsight.builder, false, NULL);
}

// Those that allocated most come first, and then those that launched most.
static bool find_processes(struct reading *reading) {
    static const char *const TABLES[][3] = {{MEMORY, "globalPid", "total(bytes)"},
                                            {KERNELS, "globalPid", "count(*)"},
                                            {CALLS, "globalTid", "count(*)"}};
    // A launcher may call CUDA only to count the cards.
    for (size_t i = 0; i < COUNT_OF(TABLES) - (reading->processes != NULL); i++)
        if (has(reading, TABLES[i][0], TABLES[i][1]))
            FOR_EACH_ROW (row, &reading->nsight.database,
                          "SELECT %s >> 24 FROM %s GROUP BY 1 ORDER BY %s DESC", TABLES[i][1],
                          TABLES[i][0], TABLES[i][2])
                add_process(reading, sqlite3_column_int64(row, 0));
    return reading->processes;
}

// With CUDA_VISIBLE_DEVICES, each process may call its own card 0.
static void describe_processes(struct reading *reading) {
    struct nsight *nsight = &reading->nsight;
    if (has(reading, "TARGET_INFO_CUDA_DEVICE", "gpuId"))
        FOR_EACH_ROW (row, &nsight->database,
                      "SELECT pid, cudaId, gpuId FROM TARGET_INFO_CUDA_DEVICE")
            FOR_EACH (process, reading->processes)
                if (pid_of(process) == row_number(row, 0) &&
                    MAX(row_number(row, 1), row_number(row, 2)) < TRACE_MAX_DEVICES) {
                    process->devices[row_number(row, 1)] = (uint8_t)row_number(row, 2);
                    reading->has_system_numbers = true;
                }
    if (has(reading, "PROCESSES", "name"))
        FOR_EACH_ROW (row, &nsight->database, "SELECT pid, name FROM PROCESSES")
            FOR_EACH (process, reading->processes)
                if (pid_of(process) == row_number(row, 0))
                    process->name = builder_string(nsight->builder, row_text(row, 1));
    const char *pids = "";
    struct texts texts = {0};
    FOR_EACH (process, reading->processes)
        pids = text_format(&texts, "%s%s%" PRIu64, pids, *pids ? ", " : "", pid_of(process));
    builder_notice(nsight->builder,
                   "The export has %td processes: %.200s. The totals are of them all, and the "
                   "ranges are those of the first",
                   arrlen(reading->processes), pids);
    texts_deinit(&texts);
}

// A call does not say which graph it was for, so the oldest is taken to be the one destroyed.
static void add_call(struct reading *reading, const struct api_call *call, const char *name,
                     uint64_t result) {
    struct record record = {.time_ns = call->time_ns, .thread = call->thread, .row = call->stack};
    if (result == OUT_OF_MEMORY && strcasestr(name, "alloc") && !strstr(name, "Host")) {
        record.kind = EVENT_FAILURE;
    } else if (!result && strstr(name, "GraphLaunch")) {
        record.kind = EVENT_GRAPH_LAUNCH;
    } else if (!result && strstr(name, "GraphInstantiate")) {
        record.kind = EVENT_COMPILE;
    } else if (!result && strstr(name, "GraphExecDestroy")) {
        record.kind = EVENT_GRAPH_DESTROY;
    } else {
        return;
    }
    sorter_add(reading->sorter, record);
}

static void add_calls(struct reading *reading) {
    struct nsight *nsight = &reading->nsight;
    if (!has(reading, CALLS, "globalTid"))
        return;
    FOR_EACH_ROW (
        row, &nsight->database,
        "SELECT correlationId, start, globalTid, %s, nameId, returnValue FROM " CALLS OF_PROCESS(
            "globalTid"),
        or_null(reading, CALLS, "callchainId"), nsight->process) {
        bool has_chain = sqlite3_column_type(row, 3) != SQLITE_NULL;
        struct api_call call = {row_number(row, 0), time_at(row, 1), thread_at(row, 2),
                                has_chain ? nsight_stack(nsight, row_number(row, 3)) : 0};
        if (call.key)
            hmputs(nsight->calls, call);
        add_call(reading, &call, nsight_string(nsight, row_number(row, 4)), row_number(row, 5));
    }
}

// The row begins with start, deviceId and correlationId. False for a device beyond the limit.
static bool take_caller(struct reading *reading, sqlite3_stmt *row, struct record *record) {
    uint64_t correlation = row_number(row, 2);
    const struct api_call *call = hmgetp_null(reading->nsight.calls, correlation);
    *record = (struct record){
        .time_ns = call ? call->time_ns : time_at(row, 0),
        .thread = call ? call->thread : 0,
        .row = call ? call->stack : 0,
        .correlation = (uint32_t)(correlation * arrlenu(reading->processes) + reading->process),
        .process = reading->process};
    bool is_understood = row_number(row, 1) < TRACE_MAX_DEVICES;
    builder_count(reading->nsight.builder, is_understood, NULL);
    if (is_understood) {
        record->device = reading->processes[reading->process].devices[row_number(row, 1)];
        reading->is_used[record->device] = true;
    }
    return is_understood;
}

static void add_memory(struct reading *reading) {
    if (!has(reading, MEMORY, "memKind"))
        return;
    FOR_EACH_ROW (row, &reading->nsight.database,
                  "SELECT start, deviceId, correlationId, address, bytes, memKind,"
                  " memoryOperationType, %s, %s FROM " MEMORY OF_PROCESS("globalPid"),
                  or_null(reading, MEMORY, "localMemoryPoolAddress"),
                  or_null(reading, MEMORY, "localMemoryPoolSize"), reading->nsight.process) {
        struct record record;
        uint64_t kind = row_number(row, 5);
        if (kind < KIND_PINNED || kind > KIND_MANAGED_STATIC) {
            builder_count(reading->nsight.builder, kind == KIND_PAGEABLE, NULL);
            continue;
        }
        if (!take_caller(reading, row, &record))
            continue;
        reading->has_memory = true;
        record.time_ns = time_at(row, 0);
        record.kind = row_number(row, 6) ? EVENT_FREE : EVENT_ALLOC;
        record.address = row_number(row, 3) ^ (uint64_t)reading->process << PROCESS_SHIFT;
        record.bytes = MIN(row_number(row, 4), TRACE_MAX_BYTES);
        record.origin = kind == KIND_PINNED    ? ORIGIN_PINNED
                        : kind == KIND_ARRAY   ? ORIGIN_ARRAY
                        : kind == KIND_MANAGED ? ORIGIN_MANAGED
                        : row_number(row, 7)   ? ORIGIN_STREAM_ORDERED
                                               : ORIGIN_PLAIN;
        sorter_add(reading->sorter, record);
        record.kind = EVENT_POOL_SIZE;
        record.address = row_number(row, 7) ^ (uint64_t)reading->process << PROCESS_SHIFT;
        record.reserved_bytes = MIN(row_number(row, 8), TRACE_MAX_BYTES);
        if (record.origin == ORIGIN_STREAM_ORDERED)
            sorter_add(reading->sorter, record);
    }
}

// For a kernel, `bytes` carries the name and `address` the start on the device.
static void add_device_work(struct reading *reading, const char *table, const char *column,
                            enum event_kind kind) {
    struct nsight *nsight = &reading->nsight;
    if (!has(reading, table, column))
        return;
    FOR_EACH_ROW (
        row, &nsight->database,
        "SELECT start, deviceId, correlationId, end, streamId, %s FROM %s" OF_PROCESS("globalPid"),
        column, table, nsight->process) {
        struct record record;
        if (!take_caller(reading, row, &record))
            continue;
        record.kind = kind;
        record.stream = (uint32_t)row_number(row, 4);
        record.bytes = MIN(row_number(row, 5), TRACE_MAX_BYTES);
        if (kind == EVENT_LAUNCH) {
            const char *name = nsight_string(nsight, row_number(row, 5));
            reading->has_kernels = true;
            reading->has_torch |= strstr(name, "at::native") != NULL;
            record.bytes = builder_string(nsight->builder, name);
            record.address = time_at(row, 0);
            record.duration_ns = time_at(row, 3) - MIN(time_at(row, 3), record.address);
        }
        sorter_add(reading->sorter, record);
    }
}

static void add_ranges(struct reading *reading) {
    struct nsight *nsight = &reading->nsight;
    if (!has(reading, "NVTX_EVENTS", "eventType"))
        return;
    FOR_EACH_ROW (row, &nsight->database,
                  "SELECT start, end, eventType, globalTid, text, %s FROM NVTX_EVENTS" OF_PROCESS(
                      "globalTid"),
                  or_null(reading, "NVTX_EVENTS", "textId"), nsight->process) {
        uint64_t type = row_number(row, 2);
        if (type != NVTX_MARK && type != NVTX_PUSH_POP && type != NVTX_START_END)
            continue;
        bool has_text = sqlite3_column_type(row, 5) == SQLITE_NULL;
        const char *name = has_text ? row_text(row, 4) : nsight_string(nsight, row_number(row, 5));
        struct record record = {.time_ns = time_at(row, 0),
                                .address = type == NVTX_START_END ? ++reading->ranges : 0,
                                .bytes = builder_string(nsight->builder, name),
                                .thread = thread_at(row, 3),
                                .kind = type == NVTX_MARK ? EVENT_MARK : EVENT_RANGE_BEGIN};
        sorter_add(reading->sorter, record);
        record.kind = EVENT_RANGE_END;
        record.time_ns = MAX(time_at(row, 1), record.time_ns);
        if (type != NVTX_MARK && sqlite3_column_type(row, 1) != SQLITE_NULL)
            sorter_add(reading->sorter, record);
    }
}

// CUDA numbers the devices otherwise than the system does, where the export says so.
static void add_devices(struct reading *reading) {
    if (!has(reading, "TARGET_INFO_GPU", "totalMemory"))
        return;
    FOR_EACH_ROW (row, &reading->nsight.database,
                  "SELECT coalesce(%s, id), name, totalMemory FROM TARGET_INFO_GPU",
                  reading->has_system_numbers ? "NULL"
                                              : or_null(reading, "TARGET_INFO_GPU", "cuDevice"))
        if (row_number(row, 0) < TRACE_MAX_DEVICES && reading->is_used[row_number(row, 0)])
            builder_device(reading->nsight.builder, row_number(row, 0), row_text(row, 1),
                           row_number(row, 2));
}

static void sample_process(struct reading *reading, const struct record *record, uint64_t time_ns) {
    struct process *process = &reading->processes[record->process];
    uint64_t *bytes = &process->bytes[record->device];
    *bytes = record->kind == EVENT_ALLOC ? MIN(*bytes + record->bytes, TRACE_MAX_BYTES)
                                         : *bytes - MIN(*bytes, record->bytes);
    builder_event(reading->nsight.builder, &(struct event){.kind = EVENT_PROCESS_SAMPLE,
                                                           .time_ns = time_ns,
                                                           .device = record->device,
                                                           .pid = pid_of(process),
                                                           .name = process->name,
                                                           .bytes = *bytes});
}

static void play(struct reading *reading, const struct record *record, uint64_t start_ns) {
    struct event event = {.kind = record->kind,
                          .time_ns = record->time_ns - start_ns,
                          .thread = record->thread,
                          .stack = record->row,
                          .device = record->device,
                          .origin = record->origin,
                          .address = record->address,
                          .handle = record->address,
                          .bytes = record->bytes,
                          .name = record->bytes,
                          .stream = record->stream,
                          .correlation = record->correlation,
                          .reserved_bytes = record->reserved_bytes,
                          .engine = ENGINE_CUDA_GRAPH};
    event.start_ns = event.time_ns;
    if (event.kind == EVENT_COMPILE) {
        event.handle = ++reading->graphs_made;
        event.count = 1;
    } else if (event.kind == EVENT_GRAPH_DESTROY &&
               reading->graphs_destroyed < reading->graphs_made) {
        event.handle = ++reading->graphs_destroyed;
    }
    // PyTorch empties its cache and asks again.
    event.segment = event.kind == EVENT_FAILURE && reading->has_torch ? SEGMENT_TORCH : 0;
    builder_event(reading->nsight.builder, &event);
    if (arrlen(reading->processes) > 1 && record->origin != ORIGIN_PINNED &&
        (event.kind == EVENT_ALLOC || event.kind == EVENT_FREE))
        sample_process(reading, record, event.time_ns);
    if (event.kind != EVENT_LAUNCH)
        return;
    event.kind = EVENT_KERNEL_TIME;
    event.start_ns = record->address - MIN(record->address, start_ns);
    event.duration_ns = record->duration_ns;
    builder_event(reading->nsight.builder, &event);
}

static void explain_limits(struct reading *reading) {
    struct builder *builder = reading->nsight.builder;
    builder_lack(builder, (reading->has_memory ? 0 : LACK_ALLOCATED | LACK_RESERVED) |
                              (reading->has_kernels ? 0 : LACK_KERNELS) |
                              (reading->has_torch ? LACK_LOOPS : 0));
    if (reading->has_memory)
        trace_writer_set_run(builder->writer, RUN_DRIVER_CALLS, "1");
    if (reading->graphs_made)
        trace_writer_set_run(builder->writer, RUN_COMPILES, "1");
    if (*reading->nsight.database.damage.message) {
        builder_note_cut(builder, "Part of the export could not be read: %s",
                         reading->nsight.database.damage.message);
        builder_event(builder, &(struct event){.kind = EVENT_GAP});
    }
    if (!reading->has_memory)
        builder_notice(builder, "The export has no memory events. For those, record with nsys "
                                "profile --cuda-memory-usage=true");
    else if (!reading->nsight.has_chains)
        builder_notice(builder, "The export has no call chains. For those, record with nsys "
                                "profile --cudabacktrace=memory");
    builder_notice(builder, "Nsight sees what is taken from the driver: not the tensors in a "
                            "framework's pool, the context or other processes. For those: "
                            "vramtrace run -- COMMAND");
}

static bool convert(struct reading *reading, struct error *error) {
    struct nsight *nsight = &reading->nsight;
    if (!find_processes(reading))
        return *nsight->database.damage.message
                   ? fail(error, "%s is a damaged Nsight export: %s", nsight->builder->path,
                          nsight->database.damage.message)
                   : fail(error,
                          "%s is an Nsight export with no CUDA in it. Record with nsys "
                          "profile --trace=cuda,nvtx --cuda-memory-usage=true",
                          nsight->builder->path);
    nsight_load_strings(nsight);
    nsight_load_chains(nsight);
    if (arrlen(reading->processes) > 1)
        describe_processes(reading);
    for (; reading->process < arrlen(reading->processes); reading->process++) {
        nsight->process = reading->processes[reading->process].id;
        hmfree(nsight->calls);
        add_calls(reading);
        add_memory(reading);
        add_device_work(reading, KERNELS, "demangledName", EVENT_LAUNCH);
        add_device_work(reading, "CUPTI_ACTIVITY_KIND_MEMCPY", "bytes", EVENT_COPY);
        add_device_work(reading, "CUPTI_ACTIVITY_KIND_MEMSET", "bytes", EVENT_MEMSET);
        // Every rank marks the same steps.
        if (!reading->process)
            add_ranges(reading);
    }
    add_devices(reading);
    if (!sorter_rewind(reading->sorter, error))
        return false;
    uint64_t start_ns = UINT64_MAX;
    for (struct record record; sorter_next(reading->sorter, &record);)
        play(reading, &record, start_ns = MIN(start_ns, record.time_ns));
    explain_limits(reading);
    return true;
}

static bool read_export(struct stream *stream, struct builder *builder, struct error *error) {
    struct reading reading = {.nsight.builder = builder, .sorter = sorter_create()};
    bool is_read = foreign_open(&reading.nsight.database, stream, builder->path, error) &&
                   convert(&reading, error);
    sorter_destroy(reading.sorter);
    arrfree(reading.processes);
    nsight_deinit(&reading.nsight);
    return is_read;
}

const struct importer NSIGHT_IMPORTER = {SOURCE_NSIGHT, recognizes, read_export};
