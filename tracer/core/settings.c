#include "tracer/core/settings.h"

#include "schema/basics.h"
#include "schema/quantities.h"
#include "schema/tables.h"
#include "schema/variables.h"
#include "tracer/core/recorder.h"

#define DEFAULT_BUDGET_BYTES (2 * GIB)
// A large model's stacks and summaries take a megabyte or two by themselves.
#define LEAST_BUDGET_BYTES (1 * MIB)

// The default leaves out kernel timing, which no finding needs. PyTorch's users have measured 10 to
// 20% of a run for CUPTI's tracing of kernels merely left attached.
static const struct level {
    const char *name;
    struct settings settings;
} LEVELS[] = {
    {"launches", {.has_launches = true}},
    {"memory", {0}},
    {"full", {.has_launches = true, .has_kernel_times = true, .has_native_stacks = true}},
};

struct settings tracer_settings;

static const struct level *read_level(void) {
    const char *name = getenv(VARIABLE_LEVEL) ?: "";
    for (size_t i = 0; i < COUNT_OF(LEVELS); i++)
        if (!*name || strcasecmp(name, LEVELS[i].name) == 0)
            return &LEVELS[i];
    record_trouble(VARIABLE_LEVEL " is \"%.40s\", not memory, launches or full. Using %s", name,
                   LEVELS->name);
    return LEVELS;
}

static uint64_t read_budget(void) {
    const char *text = getenv(VARIABLE_BUDGET) ?: "";
    uint64_t bytes = DEFAULT_BUDGET_BYTES;
    if (*text && !parse_bytes(text, &bytes)) {
        record_trouble(VARIABLE_BUDGET " is \"%.40s\", not a size such as 500MiB. Using 2GiB",
                       text);
        return DEFAULT_BUDGET_BYTES;
    }
    if (bytes && bytes < LEAST_BUDGET_BYTES)
        record_trouble(VARIABLE_BUDGET " is under the least that can be kept to. Using 1MiB");
    return bytes ? MAX(bytes, LEAST_BUDGET_BYTES) : 0;
}

void settings_read(void) {
    const struct level *level = read_level();
    struct settings settings = level->settings;
    const char *times = getenv(VARIABLE_KERNEL_TIMES) ?: "";
    if (*times)
        settings.has_kernel_times = settings.has_launches && strcmp(times, "0") != 0;
    settings.has_holders = strcmp(getenv(VARIABLE_HOLDERS) ?: "", "1") == 0;
    settings.scan_every_ms = (unsigned)strtoul(getenv(VARIABLE_SCAN_EVERY_MS) ?: "", NULL, 10);
    settings.budget_bytes = read_budget();
    tracer_settings = settings;
    record_run_value(RUN_LEVEL, level->name);
    record_run_number(RUN_BUDGET, settings.budget_bytes);
    if (!settings.has_launches)
        record_run_number(RUN_LACKS, LACK_KERNELS);
    if (!settings.has_kernel_times)
        record_run_value(RUN_UNTIMED, "1");
}
