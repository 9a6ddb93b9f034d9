// The user's lines that made blocks: what each made, who used it, and which findings name it.
#pragma once

#include "analyzer/timeline/timeline.h"

struct line_table {
    const struct replay *stock;
    const struct report *report;
    struct texts *texts;
    struct line_row *rows;  // an stb_ds array
    uint32_t *row_of_frame; // 1 + the row
};

// `stock` is a finished replay. Another of the same phase numbers its makers alike.
void line_table_init(struct line_table *table, const struct replay *stock,
                     const struct report *report, struct texts *texts);
void line_table_deinit(struct line_table *table);

// Returns the findings that the block belongs to, a bit each.
uint32_t line_table_add(struct line_table *table, const struct block *block, bool is_birth);

// The lines that matter most, as an stb_ds array that is the caller's.
struct source_line *line_table_finish(struct line_table *table);
// After that: a maker's place in that array, or NO_LINE.
int32_t line_table_find(struct line_table *table, uint32_t maker);
