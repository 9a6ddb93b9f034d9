#include "analyzer/engine/summary/segment_map.h"

#include "analyzer/base/containers.h"

static int by_address(const void *a, const void *b) {
    return ORDER(((const struct block *)a)->address, ((const struct block *)b)->address);
}

struct segment_map segment_map_of(const struct snapshot *snapshot) {
    struct segment_map map = {0};
    struct block *parts = NULL;
    FOR_EACH (block, snapshot->blocks) {
        if ((block->account == ACCOUNT_SEGMENT || block->account == ACCOUNT_OTHER_SEGMENT) &&
            block->address)
            arrput(parts, *block);
        else if (block->account == ACCOUNT_POOL || block->account == ACCOUNT_OTHER_POOL)
            arrput(map.blocks, *block);
    }
    SORT(parts, by_address);
    SORT(map.blocks, by_address);
    for (size_t next = 0, first = 0; next < arrlenu(parts);) {
        // An expandable segment is a row of mapped pages.
        struct block whole = parts[next++];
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
