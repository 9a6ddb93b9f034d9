#include "analyzer/report/timeline/line_table.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/places.h"

#define MAX_LINES 400

struct line_row {
    struct source_line line;
    uint32_t uses[USES_KEPT];
    uint64_t held_bytes; // by its holder
    int32_t index;
};

void line_table_init(struct line_table *table, const struct summary *run,
                     const struct report *report, struct texts *texts) {
    *table = (struct line_table){run, report, texts, NULL,
                                 zeroed_array(run->trace->frame_count, sizeof(uint32_t))};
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

static struct line_row *row_of(struct line_table *table, uint32_t site) {
    const struct summary *run = table->run;
    uint32_t stack = run->sites[site].key.shown_stack;
    uint32_t *number = &table->row_of_frame[run->trace->stacks[run->stacks[stack].own].frame];
    if (!*number) {
        struct place place = place_of(run, stack, table->texts);
        arrput(table->rows,
               ((struct line_row){
                   .line = {.place = place, .findings = findings_at(table->report, place)},
                   .index = NO_LINE}));
        *number = (uint32_t)arrlen(table->rows);
    }
    return &table->rows[*number - 1];
}

uint32_t line_table_findings(struct line_table *table, uint32_t site) {
    if (is_pinned(table->run->sites[site].key.origin))
        return 0;
    uint32_t findings = row_of(table, site)->line.findings;
    for (uint64_t rest = findings; rest;) {
        unsigned finding = take_bit(&rest);
        findings ^= (uint32_t)(table->report->findings[finding].device !=
                               table->run->sites[site].key.device)
                    << finding;
    }
    return findings;
}

static void add_to_peak(struct line_table *table, const struct block *block) {
    const struct summary *run = table->run;
    struct source_line *line = &row_of(table, block->site)->line;
    const char *phase = phase_of(run, &run->stacks[run->sites[block->site].key.shown_stack], NULL);
    line->peak_bytes += block->bytes;
    for (struct phase_share *share = line->phases; phase && share < line->phases + PHASES_KEPT;
         share++) {
        if (!share->phase || strcmp(share->phase, phase) == 0) {
            *share = (struct phase_share){phase, share->bytes + block->bytes};
            return;
        }
    }
}

static void add_snapshots(struct line_table *table, uint32_t device) {
    const struct snapshot *peak = snapshot_at(table->run, device, MOMENT_PEAK);
    const struct snapshot *end = snapshot_at(table->run, device, MOMENT_END);
    FOR_EACH (block, peak ? peak->blocks : NULL)
        if (is_allocated(block))
            add_to_peak(table, block);
    FOR_EACH (block, end ? end->blocks : NULL)
        if (is_allocated(block))
            row_of(table, block->site)->line.end_bytes += block->bytes;
}

static void add_site(struct line_table *table, uint32_t id) {
    const struct site *site = &table->run->sites[id];
    const char **strings = table->run->trace->strings;
    if (site->key.makes != MAKES_BLOCKS || !site->made)
        return;
    struct line_row *row = row_of(table, id);
    row->line.blocks += site->made;
    for (size_t i = 0; i < USES_KEPT; i++)
        uses_note(row->uses, site->uses[i]);
    FOR_EACH (holder, site->holders) {
        if (holder->most.bytes <= row->held_bytes)
            continue;
        const char *scope = strings[holder->key.scope];
        row->held_bytes = holder->most.bytes;
        row->line.holder = text_format(table->texts, "%s%s%s",
                                       shown_path(table->run, holder->key.path, table->texts),
                                       *scope ? ", in " : "", scope);
    }
}

static void name_kernels(struct line_table *table, struct line_row *row) {
    for (size_t i = 0; i < USES_KEPT && row->uses[i]; i++) {
        const char *name = use_name(table->run->trace, row->uses[i], table->texts);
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
    FOR_EACH (device, table->report->devices)
        add_snapshots(table, device->id);
    for (uint32_t id = 0; id < arrlenu(table->run->sites); id++)
        add_site(table, id);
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

int32_t line_table_find(struct line_table *table, uint32_t site) {
    return row_of(table, site)->index;
}
