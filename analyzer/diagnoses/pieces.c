#include "analyzer/diagnoses/pieces.h"

#include "analyzer/support/containers.h"

#define LEAST_SHARE_OF_LARGEST 0.01

static bool is_segment_entry(const struct entry *entry) {
    return entry->account == ACCOUNT_SEGMENT || entry->account == ACCOUNT_OTHER_SEGMENT;
}

static int by_address(const void *a, const void *b) {
    return ORDER(((const struct entry *)a)->address, ((const struct entry *)b)->address);
}

static void add_piece(struct pieces *pieces, uint64_t from, uint64_t to) {
    if (to <= from)
        return;
    pieces->count++;
    pieces->largest_bytes = MAX(pieces->largest_bytes, to - from);
}

static void blame(struct contribution **parts, const struct replay *stock,
                  const struct entry *entry, uint64_t bytes) {
    arrput(*parts,
           ((struct contribution){&stock->makers.all[entry->maker], (int64_t)bytes, {NAN, NAN}}));
}

// `blocks` are the `count` that lie in the segment.
static void add_segment(struct pieces *pieces, struct contribution **parts,
                        const struct replay *stock, const struct entry *segment,
                        const struct entry *blocks, size_t count) {
    uint64_t at = segment->address;
    uint64_t used = 0;
    for (size_t i = 0; i < count; i++) {
        add_piece(pieces, at, blocks[i].address);
        at = blocks[i].address + blocks[i].bytes;
        used += blocks[i].bytes;
    }
    add_piece(pieces, at, segment->address + segment->bytes);
    if (!count) {
        blame(parts, stock, segment, segment->bytes);
    } else if (used * 2 <= segment->bytes) {
        pieces->pin_count += count;
        pieces->pin_bytes += used;
        pieces->pinned_bytes += segment->bytes - used;
        for (size_t i = 0; i < count; i++)
            blame(parts, stock, &blocks[i], (segment->bytes - used) / count);
    }
}

struct pieces pieces_of(const struct replay *stock, const struct inventory *inventory,
                        struct texts *texts) {
    struct contribution *parts = NULL;
    struct entry *segments = NULL;
    struct entry *blocks = NULL;
    FOR_EACH (entry, inventory->entries) {
        if (is_segment_entry(entry) && entry->address)
            arrput(segments, *entry);
        else if (entry->account == ACCOUNT_POOL || entry->account == ACCOUNT_OTHER_POOL)
            arrput(blocks, *entry);
    }
    SORT(segments, by_address);
    SORT(blocks, by_address);
    struct pieces pieces = {0};
    // A pool that is only sampled would look empty.
    size_t segment_count = inventory->books.bytes[ACCOUNT_SAMPLED] ? 0 : arrlenu(segments);
    for (size_t next = 0, first = 0; next < segment_count;) {
        // An expandable segment is a row of mapped pages.
        struct entry segment = segments[next++];
        while (segment.origin == ORIGIN_VIRTUAL && next < segment_count &&
               segments[next].address == segment.address + segment.bytes)
            segment.bytes += segments[next++].bytes;
        while (first < arrlenu(blocks) && blocks[first].address < segment.address)
            first++;
        size_t end = first;
        while (end < arrlenu(blocks) && blocks[end].address - segment.address < segment.bytes)
            end++;
        add_segment(&pieces, &parts, stock, &segment, blocks ? blocks + first : NULL, end - first);
        first = end;
    }
    pieces.shares = shares_of(stock, parts, false, texts);
    while (pieces.shares && (double)arrlast(pieces.shares).bytes <
                                LEAST_SHARE_OF_LARGEST * (double)pieces.shares->bytes)
        (void)arrpop(pieces.shares);
    arrfree(parts);
    arrfree(segments);
    arrfree(blocks);
    return pieces;
}
