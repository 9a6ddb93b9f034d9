#include "tracer/core/table.h"

#include "schema/basics.h"

#define FIRST_CAPACITY 256

void table_deinit(struct table *table) {
    free(table->rows);
    *table = (struct table){.row_bytes = table->row_bytes};
}

static uint64_t *row_at(const struct table *table, size_t slot) {
    return (uint64_t *)(table->rows + (slot & (table->capacity - 1)) * table->row_bytes);
}

static size_t home_of(uint64_t key) {
    return hash_bits(key, 32);
}

static uint64_t *place_for(const struct table *table, uint64_t key) {
    size_t slot = home_of(key);
    while (*row_at(table, slot) && *row_at(table, slot) != key)
        slot++;
    return row_at(table, slot);
}

void *table_find(const struct table *table, uint64_t key) {
    uint64_t *row = table->rows ? place_for(table, key) : NULL;
    return row && *row ? row : NULL;
}

static bool grow(struct table *table) {
    struct table larger = *table;
    larger.capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
    if (!(larger.rows = calloc(larger.capacity, table->row_bytes)))
        return false;
    for (size_t slot = 0; slot < table->capacity; slot++)
        if (*row_at(table, slot))
            memcpy(place_for(&larger, *row_at(table, slot)), row_at(table, slot), table->row_bytes);
    free(table->rows);
    *table = larger;
    return true;
}

void *table_add(struct table *table, uint64_t key) {
    if (table->count >= table->capacity / 4 * 3 && !grow(table))
        return NULL;
    uint64_t *row = place_for(table, key);
    table->count += !*row;
    *row = key;
    return row;
}

// Later rows move back into the hole, where their search would otherwise end too soon.
void table_remove(struct table *table, void *row) {
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)((char *)row - table->rows) / table->row_bytes;
    for (size_t slot = hole + 1; *row_at(table, slot); slot++) {
        if (((slot - home_of(*row_at(table, slot))) & mask) >= ((slot - hole) & mask)) {
            memcpy(row_at(table, hole), row_at(table, slot), table->row_bytes);
            hole = slot;
        }
    }
    memset(row_at(table, hole), 0, table->row_bytes);
    table->count--;
}
