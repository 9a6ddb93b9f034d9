#include "analyzer/timeline/line_table.h"

#include "analyzer/diagnoses/kernel_evidence.h"
#include "analyzer/diagnoses/places.h"
#include "analyzer/support/containers.h"

#define MAX_LINES 400
#define KERNELS_KEPT 6

struct line_row {
    struct source_line line;
    uint32_t uses[KERNELS_KEPT];
    uint64_t held_bytes; // by its holder
    int32_t index;
};

void line_table_init(struct line_table *table, const struct replay *stock,
                     const struct report *report, struct texts *texts) {
    *table = (struct line_table){stock, report, texts, NULL,
                                 zeroed_array(stock->trace->frame_count, sizeof(uint32_t))};
}

void line_table_deinit(struct line_table *table) {
    arrfree(table->rows);
    free(table->row_of_frame);
}

static uint32_t findings_at(const struct report *report, struct place place) {
    uint32_t findings = 0;
    for (size_t i = 0; i < MIN(arrlenu(report->findings), LIT_FINDINGS); i++)
        FOR_EACH (share, report->findings[i].shares)
            findings |= (uint32_t)is_same_place(share->place, place) << i;
    return findings;
}

static struct line_row *row_of(struct line_table *table, uint32_t maker) {
    const struct replay *stock = table->stock;
    uint32_t stack = stock->makers.all[maker].key.shown_stack;
    uint32_t *number = &table->row_of_frame[stock->trace->stacks[stock->sites[stack].own].frame];
    if (!*number) {
        struct place place = place_of(stock, stack, table->texts);
        arrput(table->rows,
               ((struct line_row){
                   .line = {.place = place, .findings = findings_at(table->report, place)},
                   .index = NO_LINE}));
        *number = (uint32_t)arrlen(table->rows);
    }
    return &table->rows[*number - 1];
}

static void add_use(struct line_row *row, uint32_t use) {
    size_t at = 0;
    while (at < KERNELS_KEPT && row->uses[at] && row->uses[at] != use)
        at++;
    if (at < KERNELS_KEPT)
        row->uses[at] = use;
}

uint32_t line_table_add(struct line_table *table, const struct block *block, bool is_birth) {
    struct line_row *row = row_of(table, block->maker);
    row->line.blocks += is_birth;
    add_use(row, block->first_use);
    add_use(row, block->last_use);
    uint32_t findings = row->line.findings;
    for (uint32_t rest = findings; rest;) {
        unsigned finding = take_field(&rest);
        findings ^= (uint32_t)(table->report->findings[finding].device != block->device) << finding;
    }
    return findings;
}

static void add_inventories(struct line_table *table, uint32_t device) {
    const struct inventories *all = &table->stock->inventories;
    const struct inventory *peak = inventory_at(all, device, MOMENT_PEAK);
    const struct inventory *end = inventory_at(all, device, MOMENT_END);
    FOR_EACH (entry, peak ? peak->entries : NULL)
        if (counts_as_allocated(entry->account))
            row_of(table, entry->maker)->line.peak_bytes += entry->bytes;
    FOR_EACH (entry, end ? end->entries : NULL)
        if (counts_as_allocated(entry->account))
            row_of(table, entry->maker)->line.end_bytes += entry->bytes;
}

static void add_holders(struct line_table *table) {
    const struct replay *stock = table->stock;
    for (ptrdiff_t i = 0; i < hmlen(stock->holders.all); i++) {
        const struct holder *holder = &stock->holders.all[i];
        struct line_row *row = row_of(table, holder->key.maker);
        if (holder->most.bytes <= row->held_bytes)
            continue;
        const char *scope = stock->trace->strings[holder->key.scope];
        row->held_bytes = holder->most.bytes;
        row->line.holder =
            text_format(table->texts, "%s%s%s", stock->trace->strings[holder->key.path],
                        *scope ? ", in " : "", scope);
    }
}

static void name_kernels(struct line_table *table, struct line_row *row) {
    for (size_t i = 0; i < KERNELS_KEPT && row->uses[i]; i++) {
        const char *name = use_name(table->stock->trace, row->uses[i], table->texts);
        bool is_listed = false;
        FOR_EACH (listed, row->line.kernels)
            is_listed |= strcmp(*listed, name) == 0;
        if (!is_listed)
            arrput(row->line.kernels, name);
    }
}

static int weightiest_first(const void *left, const void *right) {
    const struct source_line *a = &(*(struct line_row *const *)left)->line;
    const struct source_line *b = &(*(struct line_row *const *)right)->line;
    return ORDER(b->findings & 1, a->findings & 1)
               ?: ORDER(MAX(b->peak_bytes, b->end_bytes), MAX(a->peak_bytes, a->end_bytes))
                  ?: ORDER(b->blocks, a->blocks) ?: ORDER(a->place.line, b->place.line);
}

struct source_line *line_table_finish(struct line_table *table) {
    const struct uses *uses = &table->stock->uses;
    FOR_EACH (device, table->report->devices)
        add_inventories(table, device->id);
    add_holders(table);
    for (ptrdiff_t i = 0; i < hmlen(uses->tallies); i++)
        add_use(row_of(table, uses->tallies[i].key.maker), uses->tallies[i].key.use);
    struct line_row **order = NULL;
    FOR_EACH (row, table->rows)
        if (row->line.blocks)
            arrput(order, row);
    SORT(order, weightiest_first);
    struct source_line *lines = NULL;
    for (int32_t i = 0; i < MIN(arrlen(order), MAX_LINES); i++) {
        order[i]->index = i;
        name_kernels(table, order[i]);
        arrput(lines, order[i]->line);
    }
    arrfree(order);
    return lines;
}

int32_t line_table_find(struct line_table *table, uint32_t maker) {
    return row_of(table, maker)->index;
}
