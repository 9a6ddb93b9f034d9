#include "analyzer/replay/outside.h"

#include "schema/basics.h"

void outside_apply(struct outside *outside, const struct event *event, uint64_t reserved_bytes,
                   uint64_t own_pid) {
    if (event->kind == EVENT_DEVICE_SAMPLE) {
        outside->last_used_bytes = event->bytes;
        outside->listed_bytes = 0;
        outside->samples[outside->sample_count++ % SAMPLES_KEPT] =
            event->bytes - MIN(event->bytes, reserved_bytes);
    } else if (event->pid == own_pid && event->bytes != BYTES_UNKNOWN) {
        outside->knows_other_processes = true;
        outside->other_process_bytes =
            outside->last_used_bytes - MIN(outside->last_used_bytes, event->bytes);
    } else if (event->bytes != BYTES_UNKNOWN) {
        outside->listed_bytes += event->bytes;
        outside->first_listed_bytes += outside->sample_count == 1 ? event->bytes : 0;
    }
}

uint64_t outside_bytes(const struct outside *outside) {
    const uint64_t *s = outside->samples;
    if (outside->sample_count < SAMPLES_KEPT)
        return outside->sample_count ? s[outside->sample_count - 1] : 0;
    return MAX(MIN(s[0], s[1]), MIN(MAX(s[0], s[1]), s[2]));
}

uint64_t outside_own_bytes(const struct outside *outside) {
    return outside_bytes(outside) - MIN(outside_bytes(outside), outside->other_process_bytes);
}
