#include "tracer/sources/cuda/cupti/activity.h"

#include <stdatomic.h>

#include "schema/clock.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/sources/cuda/cupti/cupti_api.h"

// Each release renames these structs and adds to their ends. The fields read here stay in place.
#if CUDA_VERSION < 12000
typedef CUpti_ActivityKernel8 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif
typedef CUpti_ActivityJit jit_record;
typedef CUpti_ActivityMemory3 memory_record;
typedef CUpti_ActivityMemoryPool2 pool_record;

// An odd size, by which we know our own buffers.
#define BUFFER_BYTES (MIB + 72)

// A flush gives only complete records, so the last of them may take a second one.
#define FLUSHES_PER_CAUSE 2
// The two clocks are not read at the same instant.
#define CLOCK_SLACK_NS NS_PER_SECOND

// Not KERNEL, which would make the job's kernels run one at a time.
// Records are flushed within a second of a compile, and a compile takes milliseconds.
#define REMEMBERED_COMPILES 1024

static _Atomic uint64_t compile_correlations[REMEMBERED_COMPILES]; // each plus 1
static const CUpti_ActivityKind KINDS[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMORY2,
    CUPTI_ACTIVITY_KIND_MEMORY_POOL, CUPTI_ACTIVITY_KIND_JIT};

static _Atomic bool is_running;
static _Atomic bool has_our_clock;
static _Atomic unsigned flushes_owed;

// Refusing a buffer can crash CUPTI before 12.9. With no memory it gets this one, never read.
static _Alignas(8) uint8_t spare_buffer[64 * KIB];

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES) ?: spare_buffer;
    *size = *buffer == spare_buffer ? sizeof spare_buffer : BUFFER_BYTES;
    *most_records = 0;
}

// Any tool can give CUPTI a clock of its own, and the records that follow are in its units.
static bool is_on_our_clock(uint64_t clock_ns) {
    static _Atomic bool is_noted;
    if (recorder_time(clock_ns + CLOCK_SLACK_NS) && clock_ns <= clock_now() + CLOCK_SLACK_NS)
        return true;
    if (!atomic_exchange(&is_noted, true))
        record_notice("CUPTI's clock was changed, so some kernels have no times, and a "
                      "stream-ordered pool's size may be shown late");
    return false;
}

static void record_pool_size(uint32_t device, uint64_t pool, uint64_t bytes, uint64_t clock_ns) {
    clock_ns = is_on_our_clock(clock_ns) ? clock_ns : clock_now();
    record_event(&(struct event){.kind = EVENT_POOL_SIZE,
                                 .device = device,
                                 .handle = pool,
                                 .reserved_bytes = bytes,
                                 .start_ns = recorder_time(clock_ns)});
}

static void read_kernel(const kernel_record *kernel, uint64_t clock_offset) {
    bool has_times = kernel->start && kernel->end >= kernel->start &&
                     is_on_our_clock(kernel->start - clock_offset);
    record_event(&(struct event){
        .kind = EVENT_KERNEL_TIME,
        .device = kernel->deviceId,
        .stream = kernel->streamId,
        .name = record_string(kernel->name),
        .correlation = kernel->correlationId,
        .start_ns = has_times ? recorder_time(kernel->start - clock_offset) : 0,
        .duration_ns = has_times ? kernel->end - kernel->start : 0,
    });
}

void activity_note_compile(uint32_t correlation) {
    static _Atomic size_t count;
    compile_correlations[count++ % REMEMBERED_COMPILES] = correlation + 1ULL;
}

static bool is_recorded_compile(uint32_t correlation) {
    for (size_t i = 0; i < REMEMBERED_COMPILES; i++)
        if (compile_correlations[i] == correlation + 1ULL)
            return true;
    return false;
}

// A binary with no code for this GPU is compiled unseen, whenever the driver first needs it.
static void read_jit(const jit_record *jit) {
    if (jit->jitOperationType == CUPTI_ACTIVITY_JIT_OPERATION_COMPILE &&
        !is_recorded_compile(jit->correlationId))
        record_event(&(struct event){.kind = EVENT_JIT_TIME,
                                     .duration_ns = jit->end - MIN(jit->start, jit->end)});
}

static void read_record(const CUpti_Activity *record, uint64_t clock_offset) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        read_kernel((const kernel_record *)record, clock_offset);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_JIT) {
        read_jit((const jit_record *)record);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
        const memory_record *memory = (const memory_record *)record;
        if (memory->memoryPoolConfig.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL &&
            memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE)
            record_pool_size(memory->deviceId, memory->memoryPoolConfig.address,
                             memory->memoryPoolConfig.pool.size, memory->timestamp - clock_offset);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY_POOL) {
        const pool_record *pool = (const pool_record *)record;
        bool is_gone =
            pool->memoryPoolOperationType == CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED;
        if (pool->memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL)
            record_pool_size(pool->deviceId, pool->address, is_gone ? 0 : pool->size,
                             pool->timestamp - clock_offset);
    }
}

// Calls the form that suits our subscription. The newer takes the subscriber first.
#if CUDA_LEVEL >= 13030
#define EITHER(function, ...) \
    (cupti.is_sharing ? cupti.function##_v2(cupti.subscriber, __VA_ARGS__) \
                      : cupti.function(__VA_ARGS__))
#else
#define EITHER(function, ...) cupti.function(__VA_ARGS__)
#endif

static void record_dropped(size_t count) {
    if (count)
        record_event(&(struct event){.kind = EVENT_TIMES_LOST, .count = count});
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_bytes) {
    if (buffer == spare_buffer) {
        record_dropped(1);
        return;
    }
    // By default CUPTI stamps records with the wall clock.
    uint64_t clock_offset = has_our_clock ? 0 : clock_read(CLOCK_REALTIME) - clock_now();
    for (CUpti_Activity *record = NULL;
         valid_bytes && recorder_is_on() &&
         EITHER(cuptiActivityGetNextRecord, buffer, valid_bytes, &record) == CUPTI_SUCCESS;)
        read_record(record, clock_offset);
    size_t dropped = 0;
    EITHER(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
    record_dropped(dropped);
    // Another tool's buffer reaches us if it had the callbacks before we did.
    if (size == BUFFER_BYTES)
        free(buffer);
}

#if CUDA_LEVEL >= 13030
static void CUPTIAPI give_shared_buffer(uint8_t **buffer, size_t *size, size_t *most_records,
                                        CUpti_BufferCallbackRequestInfo *info) {
    (void)info;
    give_buffer(buffer, size, most_records);
}

static void CUPTIAPI take_shared_buffer(uint8_t *buffer, size_t size, size_t valid_bytes,
                                        CUpti_BufferCallbackCompleteInfo *info) {
    (void)info;
    take_buffer(NULL, 0, buffer, size, valid_bytes);
}
#endif

static CUptiResult register_buffers(void) {
#if CUDA_LEVEL >= 13030
    // 13.3 has no clock per subscriber, so here the wall clock is converted.
    if (cupti.is_sharing)
        return cupti.cuptiActivityRegisterCallbacks_v2(cupti.subscriber, give_shared_buffer,
                                                       take_shared_buffer);
#endif
    has_our_clock = cupti.cuptiActivityRegisterTimestampCallback(clock_now) == CUPTI_SUCCESS;
    return cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
}

static CUptiResult enable(CUpti_ActivityKind kind) {
#if CUDA_LEVEL >= 13030
    if (cupti.is_sharing)
        return cupti.cuptiActivityEnable_v2(cupti.subscriber, kind, NULL);
#endif
    return cupti.cuptiActivityEnable(kind);
}

void activity_start(void) {
    // CUPTI's own buffers would otherwise take device memory from a job that is short of it.
    // Confidential computing refuses this, and then they do.
    uint8_t on_host = 1;
    size_t size = sizeof on_host;
    EITHER(cuptiActivitySetAttribute, CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, &size,
           &on_host);

    CUptiResult result = register_buffers();
    is_running = result == CUPTI_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(KINDS) && result == CUPTI_SUCCESS; i++)
        if (tracer_settings.has_kernel_times || KINDS[i] != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            result = enable(KINDS[i]);
    if (result != CUPTI_SUCCESS)
        record_trouble("CUPTI gives no activity records (%s), so kernel times and the size of "
                       "stream-ordered pools are missing",
                       cupti_describe(result));
}

static uint64_t wall_clock(void) {
    return clock_read(CLOCK_REALTIME);
}

bool activity_hand_over(void) {
    if (!atomic_exchange(&is_running, false))
        return false;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        cupti.cuptiActivityDisable(KINDS[i]);
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    // The other tool expects CUPTI's own clock, unless it brings one.
    if (atomic_exchange(&has_our_clock, false))
        cupti.cuptiActivityRegisterTimestampCallback(wall_clock);
    return true;
}

bool activity_abandon(void) {
    return atomic_exchange(&is_running, false);
}

void activity_expect_records(void) {
    if (flushes_owed != FLUSHES_PER_CAUSE)
        flushes_owed = FLUSHES_PER_CAUSE;
}

// A flush takes CUPTI's locks, and can stall the job's launches.
void activity_flush(bool is_last) {
    bool is_owed = flushes_owed;
    if (is_owed)
        flushes_owed--;
    if (is_running && (is_last || is_owed || tracer_settings.has_kernel_times))
        cupti.cuptiActivityFlushAll(is_last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}
