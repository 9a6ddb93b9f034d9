#include "tracer/sources/cuda/nvtx/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/variables.h"
#include "tracer/core/modules.h"
#include "tracer/core/recorder.h"

#define MAX_WIDE_NAME 256

// setenv may free the array that another thread's getenv is reading, so the old one is left alone.
void nvtx_invite(void) {
    struct module self;
    if (getenv(VARIABLE_NVTX_INJECTION) || !environ || !module_at((uintptr_t)nvtx_invite, &self))
        return;
    size_t count = 0;
    while (environ[count])
        count++;
    AUTO_FREE char *path = realpath(self.path, NULL);
    char **longer = path ? calloc(count + 2, sizeof *longer) : NULL;
    if (!longer || asprintf(&longer[count], VARIABLE_NVTX_INJECTION "=%s", path) < 0) {
        free(longer);
        return;
    }
    memcpy(longer, environ, count * sizeof *longer);
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
}

// Without the job's locale, only ASCII can be converted.
static const char *narrow(const wchar_t *wide, char text[MAX_WIDE_NAME]) {
    size_t i = 0;
    for (; wide && wide[i] && i + 1 < MAX_WIDE_NAME; i++)
        text[i] = (char)(wide[i] > 0 && wide[i] < 0x80 ? wide[i] : '?');
    text[i] = '\0';
    return text;
}

static uint64_t wide_name(const wchar_t *wide) {
    char text[MAX_WIDE_NAME];
    return record_range_name(narrow(wide, text));
}

static uint64_t attributes_name(const nvtxEventAttributes_t *attributes) {
    switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return record_range_name(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return wide_name(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return record_range_name((const char *)attributes->message.registered);
    default:
        return 0;
    }
}

// A pushed range has handle 0, and ends the innermost one on its thread.
static void emit(enum event_kind kind, uint64_t name, uint64_t handle) {
    if (recorder_is_on())
        record_event(&(struct event){.kind = kind, .name = name, .handle = handle});
}

// Push and pop answer as they do with no tool, so the job sees no difference.
static int push(uint64_t name) {
    emit(EVENT_RANGE_BEGIN, name, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void) {
    emit(EVENT_RANGE_END, 0, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static nvtxRangeId_t start(uint64_t name) {
    static _Atomic uint64_t last_handle;
    uint64_t handle = ++last_handle;
    emit(EVENT_RANGE_BEGIN, name, handle);
    return handle;
}

static void end(nvtxRangeId_t handle) {
    if (handle)
        emit(EVENT_RANGE_END, 0, handle);
}

#define NAMED_BY(suffix, name, ...) \
    static void mark_##suffix(__VA_ARGS__) { \
        emit(EVENT_MARK, name, 0); \
    } \
    static int push_##suffix(__VA_ARGS__) { \
        return push(name); \
    } \
    static nvtxRangeId_t start_##suffix(__VA_ARGS__) { \
        return start(name); \
    }
#define ANY_DOMAIN __attribute__((unused)) nvtxDomainHandle_t domain

NAMED_BY(ascii, record_range_name(text), const char *text)
NAMED_BY(wide, wide_name(text), const wchar_t *text)
NAMED_BY(attributes, attributes_name(attributes), const nvtxEventAttributes_t *attributes)
NAMED_BY(in_domain, attributes_name(attributes), ANY_DOMAIN,
         const nvtxEventAttributes_t *attributes)

static int pop_in_domain(ANY_DOMAIN) {
    return pop();
}

static void end_in_domain(ANY_DOMAIN, nvtxRangeId_t handle) {
    end(handle);
}

// A registered string's handle is a copy of it, which lasts as NVTX requires: for ever.
static nvtxStringHandle_t register_ascii(ANY_DOMAIN, const char *text) {
    return (nvtxStringHandle_t)(text ? strdup(text) : NULL);
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *wide) {
    char text[MAX_WIDE_NAME];
    return register_ascii(domain, narrow(wide, text));
}

#define CORE(id, function) \
    { NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##id, (void *)(function) }
#define CORE2(id, function) \
    { NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_Domain##id, (void *)(function) }

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    void *function;
} HOOKS[] = {
    CORE(MarkA, mark_ascii),
    CORE(MarkW, mark_wide),
    CORE(MarkEx, mark_attributes),
    CORE(RangePushA, push_ascii),
    CORE(RangePushW, push_wide),
    CORE(RangePushEx, push_attributes),
    CORE(RangePop, pop),
    CORE(RangeStartA, start_ascii),
    CORE(RangeStartW, start_wide),
    CORE(RangeStartEx, start_attributes),
    CORE(RangeEnd, end),
    CORE2(MarkEx, mark_in_domain),
    CORE2(RangePushEx, push_in_domain),
    CORE2(RangePop, pop_in_domain),
    CORE2(RangeStartEx, start_in_domain),
    CORE2(RangeEnd, end_in_domain),
    CORE2(RegisterStringA, register_ascii),
    CORE2(RegisterStringW, register_wide),
};

// This may come before cuInit, or in a process that never uses CUDA. It starts no recording.
__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table ? get_table(NVTX_ETID_CALLBACKS) : NULL;
    if (!callbacks)
        return 0;
    for (size_t i = 0; i < COUNT_OF(HOOKS); i++) {
        NvtxFunctionTable table;
        unsigned last_id;
        if (callbacks->GetModuleFunctionTable(HOOKS[i].module, &table, &last_id) &&
            HOOKS[i].id <= last_id && table[HOOKS[i].id])
            *table[HOOKS[i].id] = (NvtxFunctionPointer)HOOKS[i].function;
    }
    return 1;
}
