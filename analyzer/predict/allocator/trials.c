#include "analyzer/predict/allocator/trials.h"

#include "analyzer/base/containers.h"

static const struct pool_settings CANDIDATES[] = {
    {.is_expandable = true},        {.max_split_bytes = 512 * MIB}, {.max_split_bytes = 256 * MIB},
    {.max_split_bytes = 128 * MIB}, {.max_split_bytes = 64 * MIB},  {.max_split_bytes = 32 * MIB},
};
#define MODELS (1 + COUNT_OF(CANDIDATES))

struct pass {
    uint32_t device;
    uint64_t failures;
    uint64_t last_failure; // the fatal one's number, at which the pass ends
    struct pool_model *models[MODELS];
    bool has_failed[MODELS];
    struct twins {
        uint64_t key; // the real block's address
        struct piece *pieces[MODELS];
    } * live;
    struct segment {
        uint64_t key; // its address or handle
    } * segments;
    bool is_retrying;
    bool has_given_back;
};

struct pool_settings recorded_settings(const struct summary *run, uint32_t device) {
    struct pool_settings settings = pool_settings_parse(trace_run_value(run->trace, RUN_ALLOCATOR));
    // The job may have switched it on from Python.
    for (size_t id = 0; id < arrlenu(run->sites); id++) {
        struct site_key key = run->sites[id].key;
        settings.is_expandable |=
            key.device == device && key.origin == ORIGIN_VIRTUAL && key.makes == MAKES_BLOCKS &&
            !run->stacks[key.stack].library_entry && run->stacks[key.stack].in_framework;
    }
    return settings;
}

static void release(struct pass *pass, uint64_t address) {
    struct twins *twins = hmgetp_null(pass->live, address);
    for (size_t i = 0; twins && i < MODELS; i++)
        if (twins->pieces[i])
            pool_model_free(pass->models[i], twins->pieces[i]);
    (void)hmdel(pass->live, address);
}

static void request(struct pass *pass, const struct event *event) {
    // A pool that gives memory back with no failure before it was told to empty its cache.
    for (size_t i = 0; i < MODELS && pass->has_given_back; i++)
        pool_model_empty_cache(pass->models[i]);
    pass->has_given_back = pass->is_retrying = false;

    bool is_needed = event->kind != EVENT_FAILURE || pass->failures == pass->last_failure;
    struct twins twins = {.key = event->address};
    release(pass, twins.key);
    for (size_t i = 0; i < MODELS; i++) {
        if (!pass->has_failed[i])
            twins.pieces[i] = pool_model_allocate(pass->models[i],
                                                  event->bytes - event->spare_bytes, event->stream);
        pass->has_failed[i] |= is_needed && !twins.pieces[i];
    }
    hmputs(pass->live, twins);
    if (event->kind == EVENT_FAILURE)
        release(pass, twins.key);
}

static void visit(void *context, const struct event *event) {
    struct pass *pass = context;
    if (pass->failures == pass->last_failure)
        return;
    pass->failures += event->kind == EVENT_FAILURE;
    bool is_ours = event->device == pass->device;
    bool is_birth = event->kind == EVENT_ALLOC || event->kind == EVENT_PRESENT;
    if (event->kind == EVENT_FREE && event->origin == ORIGIN_POOL)
        release(pass, event->address);
    else if (event->kind == EVENT_FREE)
        pass->has_given_back |= hmdel(pass->segments, event->address) && !pass->is_retrying;
    else if (is_birth && event->segment == SEGMENT_TORCH && is_ours)
        hmputs(pass->segments, (struct segment){event->address});
    else if (event->kind == EVENT_FAILURE && event->segment && is_ours)
        pass->is_retrying = true;
    else if ((is_birth || event->kind == EVENT_FAILURE) && event->origin == ORIGIN_POOL && is_ours)
        request(pass, event);
}

struct trial *trials_run(const struct summary *run, uint32_t device, uint64_t capacity) {
    struct pass pass = {.device = device,
                        .last_failure =
                            run->failures.is_pending ? run->failures.last.number : UINT64_MAX};
    struct trial *trials = NULL;
    for (size_t i = 0; i < MODELS; i++) {
        arrput(trials,
               (struct trial){.settings = i ? CANDIDATES[i - 1] : recorded_settings(run, device)});
        pass.models[i] = pool_model_create(trials[i].settings, capacity);
    }
    // A fold has lost most of its requests.
    bool is_read = !run->has_folds && trace_scan(run->trace, visit, &pass,
                                                 &(struct trace_losses){0}, &(struct error){0});
    for (size_t i = 0; i < MODELS; i++) {
        trials[i].peak_reserved = pool_model_totals(pass.models[i]).peak_reserved;
        trials[i].fits = !pass.has_failed[i];
        pool_model_destroy(pass.models[i]);
    }
    hmfree(pass.live);
    hmfree(pass.segments);
    if (!is_read)
        arrfree(trials);
    return trials;
}
