// Activity records, each in the struct that the reported CUPTI version uses.
#include <string.h>

#include "simulator/cupti/subscriber.h"

// A field that the simulator does not fill must not read as a plausible zero.
#define UNSET 0x5a
#define KERNEL_NS 2000
#define JIT_NS 50000

// Applies one of the macros to the struct for this kind and version.
#define BY_VERSION(kind, KERNEL, MEMORY, POOL, JIT) \
    do { \
        uint32_t version = sim_settings()->cupti_version; \
        if ((kind) == CUPTI_ACTIVITY_KIND_MEMORY2 && version < 24) \
            MEMORY(CUpti_ActivityMemory3); \
        else if ((kind) == CUPTI_ACTIVITY_KIND_MEMORY2) \
            MEMORY(CUpti_ActivityMemory4); \
        else if ((kind) == CUPTI_ACTIVITY_KIND_MEMORY_POOL && version < 130000) \
            POOL(CUpti_ActivityMemoryPool2); \
        else if ((kind) == CUPTI_ACTIVITY_KIND_MEMORY_POOL) \
            POOL(CUpti_ActivityMemoryPool3); \
        else if ((kind) == CUPTI_ACTIVITY_KIND_JIT && version < 22) \
            JIT(CUpti_ActivityJit); \
        else if ((kind) == CUPTI_ACTIVITY_KIND_JIT) \
            JIT(CUpti_ActivityJit2); \
        else if (version <= 18) \
            KERNEL(CUpti_ActivityKernel8); \
        else if (version < 130000) \
            KERNEL(CUpti_ActivityKernel9); \
        else if (version < 130100) \
            KERNEL(CUpti_ActivityKernel10); \
        else if (version < 130300) \
            KERNEL(CUpti_ActivityKernel11); \
        else if (version < 130400) \
            KERNEL(CUpti_ActivityKernel12); \
        else \
            KERNEL(CUpti_ActivityKernel13); \
    } while (0)

size_t record_size(CUpti_ActivityKind kind) {
#define SIZE(Type) return sizeof(Type)
    BY_VERSION(kind, SIZE, SIZE, SIZE, SIZE);
}

#define BEGIN(Type) \
    Type *out = record; \
    out->kind = activity->kind; \
    out->correlationId = activity->correlation; \
    out->deviceId = activity->device

#define WRITE_KERNEL(Type) \
    ({ \
        BEGIN(Type); \
        out->name = activity->name; \
        out->streamId = activity->stream; \
        out->start = time_ns; \
        out->end = time_ns ? time_ns + KERNEL_NS : 0; \
    })

#define WRITE_MEMORY(Type) \
    ({ \
        BEGIN(Type); \
        out->memoryOperationType = activity->is_release \
                                       ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE \
                                       : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION; \
        out->memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE; \
        out->address = activity->address; \
        out->bytes = activity->bytes; \
        out->timestamp = time_ns; \
        out->name = NULL; \
        out->isAsync = activity->pool != 0; \
        out->memoryPoolConfig.memoryPoolType = activity->pool \
                                                   ? CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL \
                                                   : CUPTI_ACTIVITY_MEMORY_POOL_TYPE_INVALID; \
        out->memoryPoolConfig.address = activity->pool; \
        out->memoryPoolConfig.pool.size = activity->pool_bytes; \
    })

#define WRITE_POOL(Type) \
    ({ \
        BEGIN(Type); \
        out->memoryPoolOperationType = CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED; \
        out->memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL; \
        out->address = activity->pool; \
        out->size = activity->pool_bytes; \
        out->timestamp = time_ns; \
    })

#define WRITE_JIT(Type) \
    ({ \
        BEGIN(Type); \
        out->jitEntryType = CUPTI_ACTIVITY_JIT_ENTRY_PTX_TO_CUBIN; \
        out->jitOperationType = CUPTI_ACTIVITY_JIT_OPERATION_COMPILE; \
        out->start = time_ns; \
        out->end = time_ns ? time_ns + JIT_NS : 0; \
    })

size_t record_write(void *record, const struct sim_activity *activity, uint64_t time_ns) {
    size_t size = record_size(activity->kind);
    memset(record, UNSET, size);
    BY_VERSION(activity->kind, WRITE_KERNEL, WRITE_MEMORY, WRITE_POOL, WRITE_JIT);
    return size;
}

static CUptiResult next_record(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes,
                                       CUpti_Activity **record) {
    return next_record(buffer, valid_bytes, record);
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber, uint8_t *buffer,
                                          size_t valid_bytes, CUpti_Activity **record) {
    return subscriber ? next_record(buffer, valid_bytes, record) : CUPTI_ERROR_INVALID_PARAMETER;
}
