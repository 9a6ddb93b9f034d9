#include "analyzer/replay/segment_map.h"

#include "analyzer/support/containers.h"

static int by_address(const void *a, const void *b) {
    return ORDER(((const struct entry *)a)->address, ((const struct entry *)b)->address);
}

struct segment_map segment_map_of(const struct inventory *inventory) {
    struct segment_map map = {0};
    struct entry *parts = NULL;
    FOR_EACH (entry, inventory->entries) {
        if ((entry->account == ACCOUNT_SEGMENT || entry->account == ACCOUNT_OTHER_SEGMENT) &&
            entry->address)
            arrput(parts, *entry);
        else if (entry->account == ACCOUNT_POOL || entry->account == ACCOUNT_OTHER_POOL)
            arrput(map.blocks, *entry);
    }
    SORT(parts, by_address);
    SORT(map.blocks, by_address);
    for (size_t next = 0, first = 0; next < arrlenu(parts);) {
        // An expandable segment is a row of mapped pages.
        struct entry whole = parts[next++];
        while (whole.origin == ORIGIN_VIRTUAL && next < arrlenu(parts) &&
               parts[next].address == whole.address + whole.bytes)
            whole.bytes += parts[next++].bytes;
        while (first < arrlenu(map.blocks) && map.blocks[first].address < whole.address)
            first++;
        size_t end = first;
        while (end < arrlenu(map.blocks) && map.blocks[end].address - whole.address < whole.bytes)
            end++;
        arrput(map.segments, ((struct mapped_segment){whole, first, end - first}));
        first = end;
    }
    arrfree(parts);
    return map;
}

void segment_map_deinit(struct segment_map *map) {
    arrfree(map->segments);
    arrfree(map->blocks);
}
