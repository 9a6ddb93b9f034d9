// The last pass: writes the events that stay, and for each fold, the sums of those that do not.
#include <xxhash.h>

#include "schema/basics.h"
#include "tracer/core/writer/stretch.h"

// Events of one kind from one stack.
struct site {
    struct site_key {
        uint32_t stack;
        uint32_t name;
        uint8_t kind;
        uint8_t device;
        uint8_t origin;
        uint8_t segment;
    } what;
    uint64_t dropped;
    // Of its blocks' bytes.
    uint64_t level;
    uint64_t floor;
    uint64_t old_floor; // as the older fold that is being read gives it
};

struct site_number {
    uint64_t key;
    uint32_t number; // plus 1
};

struct rewriter {
    struct stretch *stretch;
    struct chunk_encoder *encoder;
    struct chunk *chunks;
    size_t chunk_count;
    struct table numbers;
    struct site *sites;
    struct event skip; // for what was dropped since the last event that was kept
    uint64_t time_ns;
    bool is_in_fold;
    bool is_in_old_fold;
    bool knows_levels; // which an older fold does not give
};

static void finish_chunk(struct rewriter *rewriter) {
    struct chunk chunk;
    struct chunk *chunks =
        reallocarray(rewriter->chunks, rewriter->chunk_count + 1, sizeof *chunks);
    rewriter->chunks = chunks ?: rewriter->chunks;
    void *copy = chunks && chunk_encoder_finish(rewriter->encoder, &chunk, &(struct error){0})
                     ? malloc(chunk.size)
                     : NULL;
    if (!copy) {
        rewriter->stretch->has_failed = true;
        return;
    }
    chunk.data = memcpy(copy, chunk.data, chunk.size);
    chunks[rewriter->chunk_count++] = chunk;
}

static void put(struct rewriter *rewriter, const struct event *event) {
    if (chunk_encoder_is_full(rewriter->encoder))
        finish_chunk(rewriter);
    chunk_encoder_add(rewriter->encoder, event);
}

static void put_skip(struct rewriter *rewriter) {
    rewriter->skip.time_ns = rewriter->time_ns;
    if (rewriter->skip.count)
        put(rewriter, &rewriter->skip);
    rewriter->skip.count = 0;
}

// NULL if there is no memory.
static struct site *site_of(struct rewriter *rewriter, const struct event *event, uint64_t kind) {
    struct site_key what = {
        (uint32_t)event->stack, kind == EVENT_LAUNCH ? (uint32_t)event->name : 0,
        (uint8_t)kind,          (uint8_t)event->device,
        (uint8_t)event->origin, (uint8_t)event->segment};
    size_t count = rewriter->numbers.count;
    // There is always room for one more: the array doubles as its count reaches a power of two.
    struct site *sites = count & (count - 1)
                             ? rewriter->sites
                             : reallocarray(rewriter->sites, 2 * count + 1, sizeof *sites);
    rewriter->sites = sites ?: rewriter->sites;
    struct site_number *row =
        sites ? table_add(&rewriter->numbers, XXH3_64bits(&what, sizeof what) | 1) : NULL;
    if (!row) {
        rewriter->stretch->has_failed = true;
        return NULL;
    }
    if (!row->number) {
        row->number = (uint32_t)count + 1;
        sites[count] =
            (struct site){.what = what, .floor = rewriter->knows_levels ? 0 : UINT64_MAX};
    }
    return &sites[row->number - 1];
}

#define EACH_SITE(site, rewriter) \
    for (struct site *site = (rewriter)->sites; \
         site && site < (rewriter)->sites + (rewriter)->numbers.count; site++)

static void end_fold(struct rewriter *rewriter) {
    put_skip(rewriter);
    EACH_SITE (site, rewriter) {
        struct site_key what = site->what;
        uint64_t floor = what.segment || site->floor == UINT64_MAX ? 0 : site->floor;
        if (site->dropped || floor)
            put(rewriter, &(struct event){.kind = EVENT_FOLD_SITE,
                                          .time_ns = rewriter->time_ns,
                                          .stack = what.stack,
                                          .name = what.name,
                                          .handle = what.kind,
                                          .device = what.device,
                                          .origin = what.origin,
                                          .segment = what.segment,
                                          .count = site->dropped,
                                          .bytes = floor});
        site->dropped = 0;
    }
    put(rewriter, &(struct event){.kind = EVENT_FOLD_END, .time_ns = rewriter->time_ns});
}

static void begin_fold(struct rewriter *rewriter, uint64_t time_ns) {
    if (rewriter->is_in_fold)
        end_fold(rewriter);
    put(rewriter, &(struct event){.kind = EVENT_FOLD_BEGIN, .time_ns = time_ns});
    EACH_SITE (site, rewriter)
        site->floor = UINT64_MAX;
    rewriter->is_in_fold = true;
    rewriter->knows_levels = false;
}

// True if the event is one of an older fold's own.
static bool absorb_old_fold(struct rewriter *rewriter, const struct event *event) {
    if (event->kind == EVENT_FOLD_BEGIN || event->kind == EVENT_FOLD_END) {
        rewriter->is_in_old_fold = event->kind == EVENT_FOLD_BEGIN;
        EACH_SITE (site, rewriter) {
            site->floor =
                rewriter->is_in_old_fold ? site->floor : MIN(site->floor, site->old_floor);
            site->old_floor = 0;
        }
    } else if (event->kind == EVENT_FOLD_SITE) {
        struct site *site = site_of(rewriter, event, event->handle);
        if (site) {
            site->dropped += event->count;
            site->old_floor = event->bytes;
        }
    }
    return event->kind >= EVENT_FOLD_BEGIN && event->kind <= EVENT_FOLD_SITE &&
           event->kind != EVENT_FOLD_SKIP;
}

static void follow_block(struct rewriter *rewriter, const struct event *event,
                         struct live_block *block) {
    struct site *site = event->kind == EVENT_ALLOC ? site_of(rewriter, event, EVENT_ALLOC)
                                                   : &rewriter->sites[block->site];
    if (!site)
        return;
    block->site = (uint32_t)(site - rewriter->sites);
    site->level += event->kind == EVENT_ALLOC ? block->bytes : -block->bytes;
    if (rewriter->knows_levels)
        site->floor = MIN(site->floor, site->level);
}

static void drop(struct rewriter *rewriter, const struct event *event) {
    rewriter->skip.count += work_in(event);
    // The analyzer puts a block with no stack down to the last line that ran.
    if (event->stack) {
        rewriter->skip.stack = event->stack;
        rewriter->skip.thread = event->thread;
    }
    bool is_counted = is_work(event) || event->kind == EVENT_KERNEL_TIME ||
                      event->kind == EVENT_RANGE_BEGIN || event->kind == EVENT_GRAPH_UPDATE;
    struct site *site = is_counted ? site_of(rewriter, event, event->kind) : NULL;
    if (site)
        site->dropped++;
}

static void visit(void *context, const struct event *event, uint32_t index,
                  struct live_block *block) {
    struct rewriter *rewriter = context;
    uint8_t fate = index == BEFORE_STRETCH ? 0 : rewriter->stretch->fates[index];
    if (fate & FATE_STARTS_FOLD)
        begin_fold(rewriter, event->time_ns);
    rewriter->time_ns = event->time_ns;
    if (absorb_old_fold(rewriter, event))
        return;
    if (rewriter->is_in_fold && !rewriter->is_in_old_fold && !rewriter->knows_levels) {
        EACH_SITE (site, rewriter)
            site->floor = MIN(site->floor, site->level);
        rewriter->knows_levels = true;
    }
    if (block)
        follow_block(rewriter, event, block);
    if (fate & FATE_DROPPED || event->kind == EVENT_FOLD_SKIP) {
        drop(rewriter, event);
    } else if (index != BEFORE_STRETCH) {
        put_skip(rewriter);
        put(rewriter, event);
        rewriter->skip.stack = event->stack ? 0 : rewriter->skip.stack;
    }
}

int64_t stretch_rewrite(struct stretch *stretch) {
    struct rewriter rewriter = {.stretch = stretch,
                                .encoder = chunk_encoder_create(),
                                .numbers = TABLE_OF(struct site_number),
                                .skip.kind = EVENT_FOLD_SKIP};
    stretch->has_failed |= !rewriter.encoder;
    stretch_scan(stretch, visit, &rewriter);
    if (!stretch->has_failed)
        end_fold(&rewriter);
    if (!stretch->has_failed)
        finish_chunk(&rewriter);
    int64_t last_chunk = stretch->after_chunk + (int64_t)rewriter.chunk_count;
    stretch->has_failed |= last_chunk > stretch->last_chunk;
    if (!stretch->has_failed)
        trace_writer_replace_chunks(stretch->trace, stretch->after_chunk, stretch->last_chunk,
                                    rewriter.chunks, rewriter.chunk_count);
    for (size_t i = 0; i < rewriter.chunk_count; i++)
        free((void *)rewriter.chunks[i].data);
    free(rewriter.chunks);
    free(rewriter.sites);
    table_deinit(&rewriter.numbers);
    chunk_encoder_destroy(rewriter.encoder);
    return last_chunk;
}
