// Where the readers of each form put what they find: the use of cards, and of processes on them.
#pragma once

#include "analyzer/input/common/builder.h"
#include "analyzer/input/common/wall_clock.h"

// Rows that are this close in time are of one query.
#define SAME_QUERY_NS (40 * NS_PER_MS)
#define NO_CARD UINT64_MAX

struct smi_samples {
    struct builder *builder;
    struct wall_clock clock;
    struct card {
        char id[64];
        char name[64];
        uint64_t total_bytes;
        bool is_seen;
    } cards[TRACE_MAX_DEVICES];
    uint64_t card; // that the next figures are of
    uint64_t count;
    bool has_processes;
    // The log lists only processes, so a card's use is taken to be their sum.
    bool adds_processes;
    struct listed_process *query; // an stb_ds array
    uint64_t query_ns;
};

// `id` is an index, a UUID or a bus id.
void samples_choose_card(struct smi_samples *samples, const char *id);
void samples_name_card(struct smi_samples *samples, const char *name, size_t size);
void samples_set_total(struct smi_samples *samples, double bytes);

// False if the card or the figure is out of range. A pid of 0 stands for a card with no process.
bool samples_add_card(struct smi_samples *samples, double bytes);
bool samples_add_process(struct smi_samples *samples, uint64_t pid, const char *name, double bytes);

void samples_finish(struct smi_samples *samples);
