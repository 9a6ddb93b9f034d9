#include "analyzer/diagnoses/accounting.h"

#include "analyzer/diagnoses/attribution.h"
#include "analyzer/support/containers.h"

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

struct tally {
    uint64_t key;
    struct layer_total total;
    double in_children;
};

static void add_to_layers(const struct layers *layers, const struct entry *entry,
                          struct tally **tallies) {
    const struct layer *layer = layers_find(layers, entry->layer);
    for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++) {
        if (hmgeti(*tallies, layer->key) < 0)
            hmputs(*tallies, (struct tally){.key = layer->key});
        struct tally *tally = hmgetp(*tallies, layer->key);
        tally->total.bytes += (double)entry->bytes;
        tally->total.parts[PART_OF_ROLE[entry->role]] += (double)entry->bytes;
        tally->in_children += depth ? (double)entry->bytes : 0;
        layer = layers_find(layers, layer->parent);
    }
}

static int largest_first(const void *left, const void *right) {
    const struct layer_total *a = left;
    const struct layer_total *b = right;
    return ORDER(b->bytes, a->bytes) ?: strcmp(a->path, b->path);
}

static bool is_opened(const struct tally *tally, double all_bytes) {
    return tally->total.bytes > SHARE_TO_OPEN * all_bytes &&
           tally->in_children > SHARE_TO_OPEN * tally->total.bytes;
}

static void list_layers(const struct replay *stock, struct tally *tallies, struct ledger *ledger,
                        struct texts *texts) {
    double all_bytes = 0;
    for (ptrdiff_t i = 0; i < hmlen(tallies); i++)
        all_bytes += tallies[i].total.bytes - tallies[i].in_children;
    for (ptrdiff_t i = 0; i < hmlen(tallies); i++) {
        const struct layer *layer = layers_find(&stock->layers, tallies[i].key);
        const struct tally *parent = hmgetp_null(tallies, layer->parent);
        struct layer_total total = tallies[i].total;
        total.path = layer_path(&stock->layers, layer, true, stock->trace, texts);
        total.is_telling =
            !is_opened(&tallies[i], all_bytes) && (!parent || is_opened(parent, all_bytes));
        arrput(ledger->layers, total);
    }
    SORT(ledger->layers, largest_first);
}

static void add_parts(const struct replay *stock, const struct inventory *inventory,
                      struct ledger *ledger, struct texts *texts) {
    struct entry *tensors = NULL;
    FOR_EACH (entry, inventory->entries)
        if (entry->account == ACCOUNT_POOL || entry->account == ACCOUNT_STREAM_ORDERED)
            arrput(tensors, *entry);
    attribute_to_parameters(tensors);
    struct tally *tallies = NULL;
    ledger->has_parts = stock->has_tensors;
    ledger->parts[PART_OTHER] = ledger->lines[LINE_POOL_IN_USE];
    FOR_EACH (entry, tensors) {
        ledger->parts[PART_OTHER] -= (double)entry->bytes;
        ledger->parts[PART_OF_ROLE[entry->role]] += (double)entry->bytes;
        if (entry->role != ROLE_WORKSPACE)
            add_to_layers(&stock->layers, entry, &tallies);
    }
    list_layers(stock, tallies, ledger, texts);
    hmfree(tallies);
    arrfree(tensors);
}

bool is_librarys_direct_block(const struct replay *replay, enum account account, enum origin origin,
                              uint32_t maker) {
    return account == ACCOUNT_DIRECT && origin != ORIGIN_MANAGED &&
           replay->sites[replay->makers.all[maker].key.stack].library_entry;
}

static void add_blocks(const struct replay *stock, const struct inventory *inventory,
                       double in_libraries, double *lines) {
    const struct device_books *books = &inventory->books;
    double direct = (double)books->bytes[ACCOUNT_DIRECT];
    lines[LINE_POOL_IN_USE] = (double)device_allocated(books) - direct;
    lines[LINE_POOL_CACHED] = (double)(device_reserved(books) - device_allocated(books));
    if (!trace_run_value(stock->trace, RUN_DRIVER_CALLS))
        return;
    lines[LINE_DIRECT] = direct - in_libraries - (double)inventory->overhead.managed_bytes;
    lines[LINE_ROUNDING] = (double)inventory->overhead.rounding_bytes;
    lines[LINE_LIBRARIES] = in_libraries + (double)books->bytes[ACCOUNT_FRAMEWORK_LIBRARY];
}

static void add_readings(const struct inventory *inventory, bool has_driver_calls, double *lines) {
    const struct overhead *overhead = &inventory->overhead;
    lines[LINE_USED] = (double)(overhead->other_process_bytes + overhead->hidden_bytes +
                                overhead_block_bytes(overhead, &inventory->books));
    lines[LINE_DRIVER] = (double)overhead->driver_bytes;
    lines[LINE_TOTAL] = (double)overhead->total_bytes;
    if (overhead->knows_others)
        lines[LINE_OTHER_PROCESSES] = (double)overhead->other_process_bytes;
    if (overhead->knows_context)
        lines[LINE_CONTEXT] = (double)overhead->charged_bytes[CHARGE_CONTEXT];
    if (!has_driver_calls)
        return;
    lines[LINE_LIBRARIES] += (double)overhead->charged_bytes[CHARGE_LIBRARIES];
    lines[LINE_GRAPHS] = (double)overhead->charged_bytes[CHARGE_GRAPHS];
    lines[LINE_MODULES] = (double)overhead->charged_bytes[CHARGE_MODULES];
}

// For a trace that has only samples, which race with the job.
static void add_samples(const struct inventory *inventory, const struct device *device,
                        double *lines) {
    const struct outside *outside = &inventory->outside;
    if (outside->sample_count)
        lines[LINE_USED] = (double)(device_reserved(&inventory->books) + outside_bytes(outside));
    if (outside->knows_other_processes)
        lines[LINE_OTHER_PROCESSES] = (double)outside->other_process_bytes;
    if (device->total_bytes)
        lines[LINE_TOTAL] = (double)device->total_bytes;
}

void accounting_lines(const struct replay *stock, uint32_t device,
                      const struct inventory *inventory, uint64_t library_bytes,
                      double lines[LINE_LIMIT]) {
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        lines[line] = NAN;
    add_blocks(stock, inventory, (double)library_bytes, lines);
    if (inventory->overhead.is_read)
        add_readings(inventory, trace_run_value(stock->trace, RUN_DRIVER_CALLS), lines);
    else
        add_samples(inventory, &stock->trace->devices[device], lines);
    lines[LINE_UNEXPLAINED] = lines[LINE_USED];
    for (enum ledger_line line = 0; line < LINE_UNEXPLAINED; line++)
        lines[LINE_UNEXPLAINED] -= isnan(lines[line]) ? 0 : lines[line];
    double free_bytes = lines[LINE_TOTAL] - lines[LINE_USED] - fmax(lines[LINE_DRIVER], 0);
    lines[LINE_FREE] = free_bytes < 0 ? 0 : free_bytes;
}

static struct ledger make_ledger(const struct replay *stock, uint32_t device,
                                 const struct inventory *inventory, struct texts *texts) {
    struct ledger ledger = {.device = device,
                            .seconds = (double)inventory->time_ns / NS_PER_SECOND,
                            .step = replay_has_steps(stock) ? (int64_t)inventory->step : UNKNOWN};
    uint64_t library_bytes = 0;
    FOR_EACH (entry, inventory->entries)
        if (is_librarys_direct_block(stock, entry->account, entry->origin, entry->maker))
            library_bytes += entry->bytes;
    accounting_lines(stock, device, inventory, library_bytes, ledger.lines);
    add_parts(stock, inventory, &ledger, texts);
    return ledger;
}

static const char *title_of(struct wished_moment wish, struct texts *texts) {
    return wish.is_step ? text_format(texts, "step %s", as_count(wish.step).text)
                        : text_format(texts, "%g s", (double)wish.time_ns / NS_PER_SECOND);
}

void accounting_add_ledgers(const struct replay *stock, const struct failure *failure,
                            struct report *report) {
    static const char *const NAMES[] = {"peak", "failure", "end", "at"};
    const struct wished_moment *wishes = stock->inventories.wishes.moments;
    FOR_EACH (device, report->devices) {
        for (size_t moment = 0; moment < MOMENT_WISHED + arrlenu(wishes); moment++) {
            const struct inventory *inventory =
                inventory_at(&stock->inventories, device->id, moment);
            if (!inventory ||
                (moment == MOMENT_FAILURE && (!failure || failure->device != device->id)))
                continue;
            struct ledger ledger = make_ledger(stock, device->id, inventory, &report->texts);
            if (moment == MOMENT_FAILURE && inventory->outside.knows_free)
                ledger.lines[LINE_FREE] = (double)inventory->outside.free_bytes;
            ledger.moment = NAMES[MIN(moment, MOMENT_WISHED)];
            ledger.title = moment < MOMENT_WISHED
                               ? ledger.moment
                               : title_of(wishes[moment - MOMENT_WISHED], &report->texts);
            arrput(report->ledgers, ledger);
        }
    }
}
