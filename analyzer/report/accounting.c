#include "analyzer/report/accounting.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/attribution.h"
#include "analyzer/report/named_pools.h"

// A layer with more than this share of all the layers' memory is shown as its parts.
#define SHARE_TO_OPEN 0.5

static const enum ledger_part PART_OF_ROLE[ROLE_LIMIT] = {
    [ROLE_OTHER] = PART_OTHER,
    [ROLE_PARAMETER] = PART_PARAMETERS,
    [ROLE_FROZEN] = PART_PARAMETERS,
    [ROLE_GRADIENT] = PART_GRADIENTS,
    [ROLE_OPTIMIZER_STATE] = PART_OPTIMIZER_STATE,
    [ROLE_WORKSPACE] = PART_WORKSPACES,
    [ROLE_ACTIVATION] = PART_ACTIVATIONS,
    [ROLE_TEMPORARY] = PART_TEMPORARIES,
};

enum ledger_part part_of_role(enum role role) {
    return PART_OF_ROLE[role];
}

struct tally {
    uint64_t key;
    struct layer_total total;
    double in_children;
};

static void add_to_layers(const struct layers *layers, const struct block *block,
                          struct tally **tallies) {
    const struct layer *layer = layers_find(layers, block->layer);
    for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++) {
        if (hmgeti(*tallies, layer->key) < 0)
            hmputs(*tallies, (struct tally){.key = layer->key});
        struct tally *tally = hmgetp(*tallies, layer->key);
        tally->total.bytes += (double)block->bytes;
        tally->total.parts[PART_OF_ROLE[block->role]] += (double)block->bytes;
        tally->in_children += depth ? (double)block->bytes : 0;
        layer = layers_find(layers, layer->parent);
    }
}

static int largest_first(const void *left, const void *right) {
    const struct layer_total *a = left;
    const struct layer_total *b = right;
    return ORDER(b->bytes, a->bytes) ?: strverscmp(a->path, b->path);
}

static bool is_opened(const struct tally *tally, double all_bytes) {
    return tally->total.bytes > SHARE_TO_OPEN * all_bytes &&
           tally->in_children > SHARE_TO_OPEN * tally->total.bytes;
}

static void list_layers(const struct summary *run, struct tally *tallies, struct ledger *ledger,
                        struct texts *texts) {
    double all_bytes = 0;
    for (ptrdiff_t i = 0; i < hmlen(tallies); i++)
        all_bytes += tallies[i].total.bytes - tallies[i].in_children;
    for (ptrdiff_t i = 0; i < hmlen(tallies); i++) {
        const struct layer *layer = layers_find(&run->layers, tallies[i].key);
        const struct tally *parent = hmgetp_null(tallies, layer->parent);
        struct layer_total total = tallies[i].total;
        total.path = layer_path(run, layer, true, texts);
        total.is_telling =
            !is_opened(&tallies[i], all_bytes) && (!parent || is_opened(parent, all_bytes));
        arrput(ledger->layers, total);
    }
    SORT(ledger->layers, largest_first);
}

static void add_parts(const struct summary *run, const struct snapshot *snapshot,
                      struct ledger *ledger, struct texts *texts) {
    struct block *tensors = NULL;
    FOR_EACH (block, snapshot->blocks)
        if (block->account == ACCOUNT_POOL || block->account == ACCOUNT_STREAM_ORDERED)
            arrput(tensors, *block);
    attribute_to_parameters(tensors);
    struct tally *tallies = NULL;
    ledger->has_parts = run->has_tensors;
    ledger->parts[PART_OTHER] = ledger->lines[LINE_POOL_IN_USE];
    FOR_EACH (block, tensors) {
        ledger->parts[PART_OTHER] -= (double)block->bytes;
        ledger->parts[PART_OF_ROLE[block->role]] += (double)block->bytes;
        if (block->role != ROLE_WORKSPACE)
            add_to_layers(&run->layers, block, &tallies);
    }
    list_layers(run, tallies, ledger, texts);
    hmfree(tallies);
    arrfree(tensors);
}

static struct ledger make_ledger(const struct summary *run, uint32_t device,
                                 const struct snapshot *snapshot, struct texts *texts) {
    struct ledger ledger = {.device = device,
                            .seconds = (double)snapshot->time_ns / NS_PER_SECOND,
                            .step = known_step_at(run, snapshot->tick)};
    snapshot_lines(snapshot, &run->trace->devices[device],
                   trace_run_value(run->trace, RUN_DRIVER_CALLS), ledger.lines);
    add_parts(run, snapshot, &ledger, texts);
    ledger_add_items(run, snapshot, &ledger, texts);
    return ledger;
}

static const char *title_of(struct requested_moment request, struct texts *texts) {
    return request.is_step ? text_format(texts, "step %s", as_count(request.step).text)
                           : text_format(texts, "%g s", (double)request.time_ns / NS_PER_SECOND);
}

void accounting_add_ledgers(const struct summary *run, const struct failure *failure,
                            struct report *report) {
    static const char *const NAMES[] = {"peak", "failure", "end", "at"};
    const struct requested_moment *requests = run->contents.moments;
    FOR_EACH (device, report->devices) {
        for (size_t moment = 0; moment < MOMENT_REQUESTED + arrlenu(requests); moment++) {
            const struct snapshot *snapshot = snapshot_at(run, device->id, moment);
            if (!snapshot ||
                (moment == MOMENT_FAILURE && (!failure || failure->device != device->id)))
                continue;
            struct ledger ledger = make_ledger(run, device->id, snapshot, &report->texts);
            if (moment == MOMENT_FAILURE && snapshot->outside.knows_free)
                ledger.lines[LINE_FREE] = (double)snapshot->outside.free_bytes;
            ledger.moment = NAMES[MIN(moment, MOMENT_REQUESTED)];
            ledger.title = moment < MOMENT_REQUESTED
                               ? ledger.moment
                               : title_of(requests[moment - MOMENT_REQUESTED], &report->texts);
            arrput(report->ledgers, ledger);
        }
    }
}
