#include "analyzer/diagnoses/hidden_growth.h"

#include "analyzer/diagnoses/growth.h"
#include "analyzer/support/containers.h"

static bool can_fill_a_pool(const struct storm *storm) {
    return storm->is_coming &&
           (engine_keeps_pool_memory(storm->chain->key.engine) || graphs_pile_up(storm));
}

static const struct storm *likeliest_storm(const struct growth *growth,
                                           const struct replay *replay) {
    const struct storm *best = NULL;
    FOR_EACH (storm, growth->storms)
        if (storm->replay == replay && can_fill_a_pool(storm) &&
            (!best || storm->chain->last.count > best->chain->last.count))
            best = storm;
    return best;
}

static uint32_t fullest_device(const struct replay *replay) {
    uint32_t best = 0;
    for (uint32_t device = 1; device < TRACE_MAX_DEVICES; device++)
        if (replay->devices[device].peak_allocated > replay->devices[best].peak_allocated)
            best = device;
    return best;
}

struct hidden_growth *hidden_growth_find(const struct growth *growth) {
    struct hidden_growth *all = NULL;
    FOR_EACH (stairs, growth->stairs) {
        const struct storm *storm =
            stairs->follows_compiles ? likeliest_storm(growth, stairs->replay) : NULL;
        // A stair or two are a pattern if the compiles that would cause them never let up.
        if (stairs->shape == TREND_GROWING || (stairs->shape == TREND_UNCLEAR && storm))
            arrput(all, ((struct hidden_growth){stairs->replay, stairs, storm, stairs->device,
                                                stairs->bytes, stairs->rate}));
    }
    const struct aside *sampled = &growth->sampled;
    if (sampled->replay)
        arrput(all, ((struct hidden_growth){sampled->replay, NULL,
                                            likeliest_storm(growth, sampled->replay),
                                            fullest_device(sampled->replay), sampled->grower.amount,
                                            sampled->grower.rate}));
    return all;
}
