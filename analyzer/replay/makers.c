#include "analyzer/replay/makers.h"

#include "analyzer/support/containers.h"

void makers_deinit(struct makers *makers) {
    for (ptrdiff_t i = 0; i < hmlen(makers->all); i++)
        series_deinit(&makers->all[i].held);
    hmfree(makers->all);
}

uint32_t makers_find(struct makers *makers, struct maker_key key) {
    ptrdiff_t id = hmgeti(makers->all, key);
    if (id >= 0)
        return (uint32_t)id;
    hmputs(makers->all, (struct maker){.key = key});
    return (uint32_t)hmlen(makers->all) - 1;
}

void makers_change(struct makers *makers, uint32_t id, uint64_t amount, bool is_gain) {
    struct maker *maker = &makers->all[id];
    maker->level += is_gain ? amount : -amount;
    series_set(&maker->held, &makers->windows, maker->level);
    if (!makers->windows.has_ended)
        maker->count += is_gain ? 1 : -1;
    if (!makers->phase_has_begun)
        maker->peak_before_phase = MAX(maker->peak_before_phase, maker->level);
}
