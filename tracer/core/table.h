// A hash table for the writer thread, whose rows begin with a key that is not 0. Running out of
// memory is an answer here, and never ends the job.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    size_t row_bytes;
    size_t count;
    size_t capacity;
    char *rows;
};

#define TABLE_OF(type) ((struct table){.row_bytes = sizeof(type)})
#define EACH_ROW(type, row, table) \
    for (type *row = (type *)(table)->rows; \
         row && row < (type *)(table)->rows + (table)->capacity; row++) \
        if (row->key)

void table_deinit(struct table *table);

// A row lasts until the next change to its table.
void *table_find(const struct table *table, uint64_t key);
// The row, which is zeroed if it is new. NULL if there is no memory.
void *table_add(struct table *table, uint64_t key);
void table_remove(struct table *table, void *row);
