// The user's lines that made blocks: what each made, who used it, and which findings name it.
#pragma once

#include "analyzer/report/timeline/timeline.h"

struct line_table {
    const struct summary *run;
    const struct report *report;
    struct texts *texts;
    struct line_row *rows;  // an stb_ds array
    uint32_t *row_of_frame; // 1 + the row
};

void line_table_init(struct line_table *table, const struct summary *run,
                     const struct report *report, struct texts *texts);
void line_table_deinit(struct line_table *table);

// The findings that a site's blocks belong to, a bit each.
uint32_t line_table_findings(struct line_table *table, uint32_t site);

// The lines that matter most, as an stb_ds array that is the caller's.
struct source_line *line_table_finish(struct line_table *table);
// After that: a site's place in that array, or NO_LINE.
int32_t line_table_find(struct line_table *table, uint32_t site);
