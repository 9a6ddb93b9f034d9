#include "analyzer/replay/makers.h"

#include "analyzer/support/containers.h"

void makers_deinit(struct makers *makers) {
    for (ptrdiff_t i = 0; i < hmlen(makers->all); i++)
        series_deinit(&makers->all[i].held);
    hmfree(makers->all);
}

uint32_t makers_find(struct makers *makers, struct maker_key key) {
    uint32_t *recent = &makers->recent[key.shown_stack % RECENT_MAKERS];
    if (*recent < hmlenu(makers->all) && memcmp(&makers->all[*recent].key, &key, sizeof key) == 0)
        return *recent;
    if (hmgeti(makers->all, key) < 0)
        hmputs(makers->all, (struct maker){.key = key});
    return *recent = (uint32_t)hmgeti(makers->all, key);
}

void makers_clear_floors(struct makers *makers) {
    for (ptrdiff_t i = 0; i < hmlen(makers->all); i++)
        makers->all[i].floor = 0;
}

void makers_apply_floors(struct makers *makers) {
    for (ptrdiff_t i = 0; i < hmlen(makers->all); i++) {
        struct maker *maker = &makers->all[i];
        if (maker->held.level != MAX(maker->level, maker->floor))
            series_set(&maker->held, &makers->windows, MAX(maker->level, maker->floor));
    }
}

void makers_change(struct makers *makers, uint32_t id, uint64_t amount, bool is_gain) {
    struct maker *maker = &makers->all[id];
    maker->level += is_gain ? amount : -amount;
    series_set(&maker->held, &makers->windows, MAX(maker->level, maker->floor));
    if (!makers->windows.has_ended)
        maker->count += is_gain ? 1 : -1;
    if (!makers->phase_has_begun)
        maker->peak_before_phase = MAX(maker->peak_before_phase, maker->level);
}
