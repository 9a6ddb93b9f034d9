#include "analyzer/diagnose/evidence/pieces.h"

#include "analyzer/base/containers.h"
#include "analyzer/engine/summary/segment_map.h"

#define LEAST_SHARE_OF_LARGEST 0.01

static void add_piece(struct pieces *pieces, uint64_t from, uint64_t to) {
    if (to <= from)
        return;
    pieces->count++;
    pieces->largest_bytes = MAX(pieces->largest_bytes, to - from);
}

static void blame(struct contribution **parts, const struct summary *run, const struct block *block,
                  uint64_t bytes) {
    arrput(*parts, ((struct contribution){&run->sites[block->site], (int64_t)bytes, {NAN, NAN}}));
}

// `blocks` are the `count` that lie in the segment.
static void add_segment(struct pieces *pieces, struct contribution **parts,
                        const struct summary *run, const struct block *segment,
                        const struct block *blocks, size_t count) {
    uint64_t at = segment->address;
    uint64_t used = 0;
    for (size_t i = 0; i < count; i++) {
        add_piece(pieces, at, blocks[i].address);
        at = blocks[i].address + blocks[i].bytes;
        used += blocks[i].bytes;
    }
    add_piece(pieces, at, segment->address + segment->bytes);
    if (!count) {
        blame(parts, run, segment, segment->bytes);
    } else if (used * 2 <= segment->bytes) {
        pieces->pin_count += count;
        pieces->pin_bytes += used;
        pieces->pinned_bytes += segment->bytes - used;
        for (size_t i = 0; i < count; i++)
            blame(parts, run, &blocks[i], (segment->bytes - used) / count);
    }
}

struct pieces pieces_of(const struct summary *run, const struct snapshot *snapshot,
                        struct texts *texts) {
    struct contribution *parts = NULL;
    struct segment_map map = segment_map_of(snapshot);
    struct pieces pieces = {0};
    FOR_EACH (segment, map.segments)
        add_segment(&pieces, &parts, run, &segment->whole,
                    map.blocks ? map.blocks + segment->first : NULL,
                    map.blocks ? segment->count : 0);
    pieces.shares = shares_of(run, parts, false, texts);
    while (pieces.shares && (double)arrlast(pieces.shares).bytes <
                                LEAST_SHARE_OF_LARGEST * (double)pieces.shares->bytes)
        (void)arrpop(pieces.shares);
    arrfree(parts);
    segment_map_deinit(&map);
    return pieces;
}
