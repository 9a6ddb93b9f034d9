#include "analyzer/input/smi/smi_samples.h"

#include <stdio.h>

#include "analyzer/base/containers.h"

#define MAX_PROCESSES_IN_QUERY 1024

struct listed_process {
    uint64_t card;
    uint64_t pid;
    uint64_t bytes;
    uint32_t name;
};

static uint64_t card_with_id(struct smi_samples *samples, const char *id) {
    if (*id && !id[strspn(id, "0123456789")] && strlen(id) <= 2)
        return strtoull(id, NULL, 10);
    for (uint64_t i = 0; i < TRACE_MAX_DEVICES; i++) {
        struct card *card = &samples->cards[i];
        if (!*card->id)
            snprintf(card->id, sizeof card->id, "%s", id);
        if (strncmp(card->id, id, sizeof card->id - 1) == 0)
            return i;
    }
    return NO_CARD;
}

void samples_choose_card(struct smi_samples *samples, const char *id) {
    samples->card = card_with_id(samples, id);
}

void samples_name_card(struct smi_samples *samples, const char *name, size_t size) {
    while (size && name[size - 1] == ' ')
        size--;
    if (samples->card < TRACE_MAX_DEVICES)
        snprintf(samples->cards[samples->card].name, sizeof samples->cards->name, "%.*s", (int)size,
                 name);
}

static bool is_in_range(const struct smi_samples *samples, double bytes) {
    return samples->card < TRACE_MAX_DEVICES && bytes >= 0 && bytes <= TRACE_MAX_BYTES;
}

void samples_set_total(struct smi_samples *samples, double bytes) {
    if (is_in_range(samples, bytes) && bytes > 0)
        samples->cards[samples->card].total_bytes = (uint64_t)bytes;
}

static void add_use(struct smi_samples *samples, uint64_t card, uint64_t bytes, uint64_t time_ns) {
    samples->cards[card].is_seen = true;
    samples->count++;
    builder_event(samples->builder, &(struct event){.kind = EVENT_DEVICE_SAMPLE,
                                                    .time_ns = time_ns,
                                                    .device = card,
                                                    .bytes = MIN(bytes, TRACE_MAX_BYTES)});
}

static void end_query(struct smi_samples *samples) {
    uint64_t sums[TRACE_MAX_DEVICES] = {0};
    FOR_EACH (process, samples->query) {
        sums[process->card] += process->bytes;
        samples->cards[process->card].is_seen |= samples->adds_processes;
        if (process->pid)
            builder_event(samples->builder,
                          &(struct event){.kind = EVENT_PROCESS_SAMPLE,
                                          .time_ns = samples->query_ns,
                                          .device = process->card,
                                          .pid = process->pid,
                                          .name = process->name,
                                          .bytes = MIN(process->bytes, TRACE_MAX_BYTES)});
    }
    for (uint64_t card = 0; card < TRACE_MAX_DEVICES && samples->query; card++)
        if (samples->adds_processes && samples->cards[card].is_seen)
            add_use(samples, card, sums[card], samples->query_ns);
    arrfree(samples->query);
}

bool samples_add_card(struct smi_samples *samples, double bytes) {
    if (!is_in_range(samples, bytes))
        return false;
    end_query(samples);
    add_use(samples, samples->card, (uint64_t)bytes, samples->clock.elapsed_ns);
    return true;
}

static struct listed_process *listed(struct smi_samples *samples, uint64_t pid) {
    FOR_EACH (process, samples->query)
        if (process->pid == pid && process->card == samples->card)
            return process;
    return NULL;
}

// A log that does not name the cards lists a process once for each that it uses.
bool samples_add_process(struct smi_samples *samples, uint64_t pid, const char *name,
                         double bytes) {
    if (!is_in_range(samples, bytes))
        return false;
    bool is_same_time = samples->clock.elapsed_ns - samples->query_ns < SAME_QUERY_NS;
    if (!is_same_time || (listed(samples, pid) && !samples->clock.has_fractions))
        end_query(samples);
    if (arrlen(samples->query) == MAX_PROCESSES_IN_QUERY)
        return false;
    samples->query_ns = samples->clock.elapsed_ns;
    samples->has_processes |= pid != 0;
    if (!listed(samples, pid))
        arrput(samples->query, ((struct listed_process){samples->card, pid, 0,
                                                        builder_string(samples->builder, name)}));
    listed(samples, pid)->bytes += (uint64_t)bytes;
    return true;
}

void samples_finish(struct smi_samples *samples) {
    end_query(samples);
    for (size_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (samples->cards[id].is_seen)
            builder_device(samples->builder, id, samples->cards[id].name,
                           samples->cards[id].total_bytes);
}
