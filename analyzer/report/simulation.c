#include "analyzer/report/simulation.h"

#include "analyzer/base/containers.h"

void simulation_deinit(struct simulation *simulation) {
    arrfree(simulation->cards);
    simulator_notes_deinit(&simulation->notes);
    arrfree(simulation->cards_that_fit);
    arrfree(simulation->not_reached);
    arrfree(simulation->assumptions);
    arrfree(simulation->shortened);
    simulator_notes_deinit(&simulation->last_progress);
    texts_deinit(&simulation->texts);
}
