#include "tracer/core/queue.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define UNPUBLISHED 0
// Fills the end of the ring when a message would not fit before it.
#define PADDING UINT32_MAX
#define CACHE_LINE 64
#define FETCHED_AHEAD 256
// Every thread reads the tail, so each change to it costs them all a trip to another core.
#define PARTS_GIVEN_BACK 64

struct header {
    _Atomic uint32_t type;
    uint32_t size;
};

// Positions only grow. Every byte outside [tail, head) is zero.
struct queue {
    uint8_t *ring;
    size_t capacity;
    _Alignas(CACHE_LINE) _Atomic uint64_t head;
    _Alignas(CACHE_LINE) _Atomic uint64_t tail;
};

struct queue *queue_create(size_t capacity) {
    struct queue *queue = aligned_alloc(CACHE_LINE, sizeof *queue);
    uint8_t *ring = calloc(1, capacity);
    if (!queue || !ring) {
        free(queue);
        free(ring);
        return NULL;
    }
    *queue = (struct queue){.ring = ring, .capacity = capacity};
    return queue;
}

void queue_destroy(struct queue *queue) {
    free(queue->ring);
    free(queue);
}

static size_t footprint(size_t size) {
    return sizeof(struct header) + (size + 7) / 8 * 8;
}

static struct header *header_at(const struct queue *queue, uint64_t position) {
    return (struct header *)(queue->ring + (position & (queue->capacity - 1)));
}

void *queue_reserve(struct queue *queue, size_t size) {
    size_t needed = footprint(size);
    uint64_t head = atomic_load_explicit(&queue->head, memory_order_relaxed);
    size_t padding;
    do {
        size_t before_end = queue->capacity - (head & (queue->capacity - 1));
        padding = before_end < needed ? before_end : 0;
        uint64_t tail = atomic_load_explicit(&queue->tail, memory_order_acquire);
        if (head + padding + needed > tail + queue->capacity)
            return NULL;
    } while (!atomic_compare_exchange_weak(&queue->head, &head, head + padding + needed));

    if (padding) {
        header_at(queue, head)->size = (uint32_t)(padding - sizeof(struct header));
        queue_publish(header_at(queue, head) + 1, PADDING);
    }
    struct header *header = header_at(queue, head + padding);
    // The ring is larger than the caches, so the next messages' room is fetched ahead.
    for (size_t ahead = 0; ahead < 2 * CACHE_LINE; ahead += CACHE_LINE)
        __builtin_prefetch(header_at(queue, head + needed + FETCHED_AHEAD + ahead), 1);
    header->size = (uint32_t)size;
    return header + 1;
}

void queue_publish(void *message, uint32_t type) {
    atomic_store_explicit(&((struct header *)message - 1)->type, type, memory_order_release);
}

bool queue_drain(struct queue *queue, queue_reader *read, void *context) {
    uint64_t head = queue->head;
    uint64_t given_back = queue->tail;
    uint64_t tail = given_back;
    while (tail < head) {
        struct header *header = header_at(queue, tail);
        uint32_t type = atomic_load_explicit(&header->type, memory_order_acquire);
        if (type == UNPUBLISHED)
            break;
        if (type != PADDING)
            read(context, type, header + 1, header->size);
        size_t size = footprint(header->size);
        memset(header, 0, size);
        tail += size;
        if (tail - given_back >= queue->capacity / PARTS_GIVEN_BACK)
            atomic_store_explicit(&queue->tail, given_back = tail, memory_order_release);
    }
    atomic_store_explicit(&queue->tail, tail, memory_order_release);
    return tail == head;
}
