// What we ask of simgpu: its cards, and a job on one of them.
#pragma once

#include "analyzer/report/simulation.h"
#include "schema/error.h"

#define CARDS_IN_A_NODE 8
#define MOST_DEVICES 16
// It has the most usual compute capability, and a context of the usual size.
#define CARD_OF_ANY_SIZE "A100-80GB"
#define LEAST_MEMORY MIB
#define MOST_MEMORY (1024 * GIB)

struct simulator_request {
    const char *card; // a name, or a calibration's file
    uint64_t memory;  // in place of the card's own; or 0
    uint64_t steps;   // 0 for no limit
    uint64_t rank;
    uint64_t ranks;          // 0 for as many as the command starts
    uint64_t devices;        // 0 for one to each rank
    uint64_t context;        // in place of the card's own; or 0
    uint64_t least_overhead; // as in `struct summary_contents`
    const char *changes;     // to make in the job, with commas between; or NULL
    bool runs_whole_loops;
    bool makes_up_weights; // of a model that has not been downloaded
    char **command;
};

// An stb_ds array, smallest first.
struct card *simulator_list_cards(struct texts *texts);

// Fills in the simulation's card, and the others that there are.
bool simulator_find_cards(const struct simulator_request *request, struct simulation *simulation,
                          struct error *error);

// Adds it to an stb_ds array, and a NULL after it.
bool simulator_add_command(const char ***words, const struct simulator_request *request,
                           const struct simulation *simulation, const char *notes_path,
                           struct texts *texts, struct error *error);
