#include "analyzer/predict/allocator/pool_model.h"

#include <bsd/sys/tree.h>

#include "analyzer/base/containers.h"

// From c10/core/AllocatorConfig.h and c10/cuda/CUDACachingAllocator.cpp.
#define GRAIN_BYTES 512
#define SMALL_SEGMENT_BYTES (2 * MIB)
#define SHARED_SEGMENT_BYTES (20 * MIB)
#define LEAST_UNSHARED_BYTES (10 * MIB)
#define UNSPLIT_SPARE_BYTES (20 * MIB)

// An expandable segment's addresses: more than any card has. No request is larger.
#define SPAN_BYTES (1ULL << 46)

enum state {
    CACHED,
    UNMAPPED,
    IN_USE
};

struct piece {
    enum state state;
    bool is_small;
    uint64_t stream;
    uint64_t bytes;
    uint64_t segment;
    uint64_t offset;
    struct piece *before; // in its segment
    struct piece *after;
    RB_ENTRY(piece) links;
};

RB_HEAD(pieces, piece);

struct pool_model {
    struct pool_settings settings;
    uint64_t capacity;
    uint64_t segments;
    struct pool_totals totals;
    struct pieces pieces;
};

static int compare_kinds(const struct piece *a, const struct piece *b) {
    return ORDER(a->state, b->state) ?: ORDER(a->is_small, b->is_small) ?: ORDER(a->stream, b->stream);
}

// Cached pieces go by size, and unmapped ones by place.
static int compare(const struct piece *a, const struct piece *b) {
    int by_size = a->state == CACHED ? ORDER(a->bytes, b->bytes) : 0;
    return compare_kinds(a, b) ?: by_size ?: ORDER(a->segment, b->segment) ?: ORDER(a->offset, b->offset);
}

RB_GENERATE_INTERNAL(pieces, piece, links, compare, __attribute__((unused)) static)

static uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

static const char *value_of(const char *text, const char *key) {
    const char *found = text ? strstr(text, key) : NULL;
    return found ? found + strlen(key) + strspn(found + strlen(key), " :") : "";
}

struct pool_settings pool_settings_parse(const char *text) {
    uint64_t mebibytes = strtoull(value_of(text, "max_split_size_mb"), NULL, 10);
    return (struct pool_settings){starts_with(value_of(text, "expandable_segments"), "True"),
                                  MIN(mebibytes, SPAN_BYTES / MIB) * MIB};
}

struct pool_model *pool_model_create(struct pool_settings settings, uint64_t capacity) {
    struct pool_model *model = zeroed_array(1, sizeof *model);
    model->settings = settings;
    model->settings.max_split_bytes = settings.max_split_bytes ?: UINT64_MAX;
    model->capacity = capacity;
    return model;
}

// Whatever is changed of a piece is changed while it is out of the tree.
static struct piece *lift(struct pool_model *model, struct piece *piece) {
    RB_REMOVE(pieces, &model->pieces, piece);
    return piece;
}

void pool_model_destroy(struct pool_model *model) {
    while (!RB_EMPTY(&model->pieces))
        free(lift(model, RB_ROOT(&model->pieces)));
    free(model);
}

static void absorb_next(struct piece *piece) {
    struct piece *next = piece->after;
    piece->bytes += next->bytes;
    if ((piece->after = next->after))
        piece->after->before = piece;
    free(next);
}

// Puts a lifted piece back, joined to its neighbours if they are as free as it is.
static struct piece *lay(struct pool_model *model, struct piece *piece, enum state state) {
    piece->state = state;
    if (state != IN_USE && piece->after && piece->after->state == state) {
        lift(model, piece->after);
        absorb_next(piece);
    }
    if (state != IN_USE && piece->before && piece->before->state == state)
        absorb_next(piece = lift(model, piece->before));
    RB_INSERT(pieces, &model->pieces, piece);
    return piece;
}

// Cuts a lifted piece down to `bytes`, and returns the rest, lifted too.
static struct piece *cut(struct piece *piece, uint64_t bytes) {
    struct piece *rest = zeroed_array(1, sizeof *rest);
    *rest = *piece;
    rest->bytes -= bytes;
    rest->offset += bytes;
    rest->before = piece;
    if (rest->after)
        rest->after->before = rest;
    piece->bytes = bytes;
    piece->after = rest;
    piece->state = rest->state = IN_USE;
    return rest;
}

static struct piece *if_alike(struct piece *piece, const struct piece *kind) {
    return piece && !compare_kinds(piece, kind) ? piece : NULL;
}

static struct piece *first_from(struct pool_model *model, struct piece key) {
    return if_alike(RB_NFIND(pieces, &model->pieces, &key), &key);
}

static struct piece *next_alike(struct piece *piece) {
    return if_alike(RB_NEXT(pieces, NULL, piece), piece);
}

static uint64_t bytes_it_could_have(const struct piece *piece) {
    return piece->bytes +
           (piece->after && piece->after->state == UNMAPPED ? piece->after->bytes : 0);
}

static struct piece *best_cached(struct pool_model *model, struct piece request) {
    struct piece *best = first_from(model, request);
    for (struct piece *next; best && (next = next_alike(best)) &&
                             bytes_it_could_have(next) < bytes_it_could_have(best);)
        best = next;
    uint64_t limit = model->settings.max_split_bytes;
    if (!best ||
        best->bytes >= (request.bytes < limit ? limit : request.bytes + UNSPLIT_SPARE_BYTES))
        return NULL;
    return best;
}

static bool reserve(struct pool_model *model, uint64_t bytes) {
    if (bytes > model->capacity - model->totals.reserved)
        return false;
    model->totals.reserved += bytes;
    model->totals.peak_reserved = MAX(model->totals.peak_reserved, model->totals.reserved);
    return true;
}

static struct piece *add_segment(struct pool_model *model, struct piece like, uint64_t bytes,
                                 enum state state) {
    struct piece *piece = zeroed_array(1, sizeof *piece);
    *piece = (struct piece){.is_small = like.is_small,
                            .stream = like.stream,
                            .bytes = bytes,
                            .segment = ++model->segments};
    return lay(model, piece, state);
}

static uint64_t page_bytes(const struct piece *piece) {
    return piece->is_small ? SMALL_SEGMENT_BYTES : SHARED_SEGMENT_BYTES;
}

// The lowest run of cached and unmapped pieces that is long enough.
static struct piece *find_room(struct pool_model *model, struct piece request) {
    struct piece key = request;
    key.state = UNMAPPED;
    for (struct piece *hole = first_from(model, key); hole; hole = next_alike(hole)) {
        struct piece *start = hole->before && hole->before->state == CACHED ? hole->before : hole;
        uint64_t bytes = 0;
        for (struct piece *each = start; each && each->state != IN_USE && bytes < request.bytes;
             each = each->after)
            bytes += each->bytes;
        if (bytes >= request.bytes)
            return start;
    }
    return add_segment(model, request, round_up(SPAN_BYTES, SHARED_SEGMENT_BYTES), UNMAPPED);
}

static struct piece *expand(struct pool_model *model, struct piece request) {
    struct piece *piece = find_room(model, request);
    while (piece->state == UNMAPPED || piece->bytes < request.bytes) {
        struct piece *hole = piece->state == UNMAPPED ? piece : piece->after;
        uint64_t lacking = request.bytes - (hole == piece ? 0 : piece->bytes);
        uint64_t bytes = MIN(hole->bytes, round_up(lacking, page_bytes(hole)));
        if (!reserve(model, bytes))
            return NULL;
        if (bytes < lift(model, hole)->bytes)
            lay(model, cut(hole, bytes), UNMAPPED);
        piece = lay(model, hole, CACHED);
    }
    return piece;
}

static struct piece *grow(struct pool_model *model, struct piece request) {
    if (model->settings.is_expandable)
        return expand(model, request);
    uint64_t bytes = request.bytes < LEAST_UNSHARED_BYTES
                         ? page_bytes(&request)
                         : round_up(request.bytes, SMALL_SEGMENT_BYTES);
    return reserve(model, bytes) ? add_segment(model, request, bytes, CACHED) : NULL;
}

// Gives back what it can of a cached piece: its whole pages, or its segment if that is all free.
static void give_back(struct pool_model *model, struct piece *piece) {
    if (!model->settings.is_expandable) {
        if (!piece->before && !piece->after) {
            model->totals.reserved -= piece->bytes;
            free(lift(model, piece));
        }
        return;
    }
    uint64_t start = round_up(piece->offset, page_bytes(piece));
    uint64_t end = (piece->offset + piece->bytes) / page_bytes(piece) * page_bytes(piece);
    if (start >= end)
        return;
    struct piece *head = start > lift(model, piece)->offset ? piece : NULL;
    piece = head ? cut(head, start - head->offset) : piece;
    if (piece->bytes > end - start)
        lay(model, cut(piece, end - start), CACHED);
    lay(model, piece, UNMAPPED);
    if (head)
        lay(model, head, CACHED);
    model->totals.reserved -= end - start;
}

void pool_model_empty_cache(struct pool_model *model) {
    struct piece **cached = NULL;
    for (struct piece *piece = RB_MIN(pieces, &model->pieces); piece && piece->state == CACHED;
         piece = RB_NEXT(pieces, NULL, piece))
        arrput(cached, piece);
    FOR_EACH (piece, cached)
        give_back(model, *piece);
    arrfree(cached);
}

// Under max_split_size_mb the pool first gives back the smallest oversize piece that would do, or
// else the largest ones until they add up to it.
static void give_back_oversize(struct pool_model *model, struct piece request) {
    uint64_t wanted = MAX(request.bytes, model->settings.max_split_bytes);
    request.bytes = model->settings.max_split_bytes;
    struct piece **oversize = NULL;
    for (struct piece *piece = first_from(model, request);
         piece && !(oversize && arrlast(oversize)->bytes >= wanted); piece = next_alike(piece))
        arrput(oversize, piece);
    for (uint64_t given = 0; given < wanted && arrlen(oversize);) {
        given += arrlast(oversize)->bytes;
        give_back(model, arrpop(oversize));
    }
    arrfree(oversize);
}

static bool should_split(const struct pool_model *model, const struct piece *piece,
                         uint64_t bytes) {
    if (piece->is_small || model->settings.is_expandable)
        return piece->bytes > bytes;
    return bytes < model->settings.max_split_bytes && piece->bytes - bytes > LARGEST_SMALL_BYTES;
}

struct piece *pool_model_allocate(struct pool_model *model, uint64_t bytes, uint64_t stream) {
    if (bytes > SPAN_BYTES)
        return NULL;
    bytes = round_up(MAX(bytes, 1), GRAIN_BYTES);
    struct piece request = {
        .is_small = bytes <= LARGEST_SMALL_BYTES, .stream = stream, .bytes = bytes};
    struct piece *piece = best_cached(model, request) ?: grow(model, request);
    if (!piece) {
        give_back_oversize(model, request);
        piece = grow(model, request);
    }
    if (!piece) {
        pool_model_empty_cache(model);
        piece = grow(model, request);
    }
    if (!piece)
        return NULL;
    if (should_split(model, lift(model, piece), bytes))
        lay(model, cut(piece, bytes), CACHED);
    model->totals.allocated += piece->bytes;
    return lay(model, piece, IN_USE);
}

void pool_model_free(struct pool_model *model, struct piece *piece) {
    model->totals.allocated -= piece->bytes;
    lay(model, lift(model, piece), CACHED);
}

struct pool_totals pool_model_totals(const struct pool_model *model) {
    return model->totals;
}
