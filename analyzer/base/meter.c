#include "analyzer/base/meter.h"

#include <stdio.h>
#include <unistd.h>

#include "schema/clock.h"

#define FIRST_AFTER_NS NS_PER_SECOND
#define TERMINAL_EVERY_NS (100 * NS_PER_MS)
#define LOG_EVERY_NS (10 * NS_PER_SECOND)
#define ERASE_LINE "\r\033[K"

static struct {
    uint64_t next_ns; // 0 while it is off
    const char *stage;
    bool is_terminal;
    bool is_shown;
} meter = {.stage = "reading"};

bool meter_is_wanted(void) {
    return strcmp(getenv("VRAMTRACE_PROGRESS") ?: "", "0") != 0;
}

void meter_start(void) {
    meter.next_ns = meter_is_wanted() ? clock_now() + FIRST_AFTER_NS : 0;
    meter.is_terminal = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

void meter_stop(void) {
    meter_clear();
    meter.next_ns = 0;
}

void meter_stage(const char *stage) {
    meter.stage = stage;
}

void meter_show(double share) {
    if (share >= 1)
        meter_clear();
    if (share >= 1 || !meter.next_ns || clock_now() < meter.next_ns)
        return;
    meter.next_ns = clock_now() + (meter.is_terminal ? TERMINAL_EVERY_NS : LOG_EVERY_NS);
    char percent[16] = "";
    if (share >= 0)
        snprintf(percent, sizeof percent, ", %d%%", (int)(100 * share));
    fprintf(stderr, "%sanalyzer: %s%s%s", meter.is_terminal ? ERASE_LINE : "", meter.stage, percent,
            meter.is_terminal ? "" : "\n");
    meter.is_shown = meter.is_terminal;
}

void meter_clear(void) {
    if (meter.is_shown)
        fputs(ERASE_LINE, stderr);
    meter.is_shown = false;
}
