#include "analyzer/diagnose/growth/hidden_growth.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/growth/growth.h"

static bool can_fill_a_pool(const struct recompilation *recompilation) {
    return recompilation->is_coming &&
           (framework_of(recompilation->compiles->key.engine)->keeps_graphs_in_pool ||
            graphs_pile_up(recompilation));
}

static const struct recompilation *likeliest_recompilation(const struct growth *growth,
                                                           const struct loop *loop) {
    const struct recompilation *best = NULL;
    FOR_EACH (recompilation, growth->recompilations)
        if (recompilation->loop == loop && can_fill_a_pool(recompilation) &&
            (!best || recompilation->compiles->last.count > best->compiles->last.count))
            best = recompilation;
    return best;
}

struct hidden_growth *hidden_growth_find(const struct growth *growth) {
    struct hidden_growth *all = NULL;
    FOR_EACH (segments, growth->segments) {
        const struct recompilation *recompilation =
            segments->follows_compiles ? likeliest_recompilation(growth, segments->loop) : NULL;
        // A segment or two are a pattern if the compiles that would cause them never let up.
        if (segments->shape == TREND_GROWING || (segments->shape == TREND_UNCLEAR && recompilation))
            arrput(all,
                   ((struct hidden_growth){segments->loop, segments, recompilation,
                                           segments->device, segments->bytes, segments->rate}));
    }
    return all;
}
