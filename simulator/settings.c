#include "simulator/settings.h"

#include <cupti_version.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "schema/basics.h"

static struct settings settings;

static uint64_t number_from(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

// As with the real driver, the list ends at the first entry that names no device.
static void choose_visible(const char *list) {
    for (int slot = 0; !list && slot < settings.installed; slot++)
        settings.slots[settings.devices++] = slot;
    for (char *end; list && settings.devices < settings.installed; list = end + (*end == ',')) {
        long slot = strtol(list, &end, 10);
        if (end == list || slot < 0 || slot >= settings.installed)
            break;
        settings.slots[settings.devices++] = (int)slot;
    }
}

static void read_settings(void) {
    struct calibration card;
    char cause[PATH_MAX + 128];
    if (!calibration_read(&card, getenv(ENV_CALIBRATION), cause, sizeof cause))
        sim_abort("%s", cause);
    settings = (struct settings){
        .card = card,
        .capacity = number_from(ENV_CAPACITY, card.total_bytes),
        .other_process_bytes = number_from(ENV_OTHER_PROCESS, 0),
        .other_bytes_per_launch = number_from(ENV_OTHER_GROWTH, 0),
        .context_bytes = number_from(ENV_CONTEXT, card.context_bytes),
        .installed = (int)MIN(number_from(ENV_DEVICES, 1), SIM_MAX_DEVICES),
        .cupti_version = (uint32_t)number_from(ENV_CUPTI_VERSION, CUPTI_API_VERSION),
        .quirks = (uint32_t)number_from(ENV_QUIRKS, 0),
        .truth_path = getenv(ENV_TRUTH),
        .notes_path = getenv(ENV_NOTES),
    };
    settings.overcommits = getenv(ENV_OVERCOMMIT);
    settings.limit = settings.overcommits ? OVERCOMMITTED_BYTES : settings.capacity;
    choose_visible(getenv("CUDA_VISIBLE_DEVICES"));
}

const struct settings *sim_settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}

void sim_hold_to_capacity(bool is_held) {
    settings.limit =
        sim_settings()->overcommits && !is_held ? OVERCOMMITTED_BYTES : settings.capacity;
}

void sim_install_devices(int count) {
    settings.installed = MAX(sim_settings()->installed, MIN(count, SIM_MAX_DEVICES));
    settings.devices = 0;
    choose_visible(getenv("CUDA_VISIBLE_DEVICES"));
}

bool sim_has_quirk(enum quirk quirk) {
    return sim_settings()->quirks & 1U << quirk;
}

void sim_abort(const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simgpu: %s\n", message);
    abort();
}

void *sim_zeroed(uint64_t size) {
    void *memory = calloc(1, size ?: 1);
    if (!memory)
        sim_abort("out of host memory");
    return memory;
}

void sim_note(const char *kind, const char *text) {
    FILE *file = sim_settings()->notes_path ? fopen(sim_settings()->notes_path, "ae") : NULL;
    if (file) {
        fprintf(file, "%s %s\n", kind, text);
        fclose(file);
    }
}

int sim_refuse(const char *function) {
    enum {
        NOT_SUPPORTED = 801
    };
    if (sim_has_quirk(QUIRK_NAME_UNSUPPORTED))
        fprintf(stderr, "simgpu: %s is not simulated\n", function);
    static _Thread_local const char *last;
    if (function != last)
        sim_note("unsupported", last = function);
    return NOT_SUPPORTED;
}
