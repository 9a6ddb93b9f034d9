// The path from the job's threads to the writer: one bounded ring, with no lock and no malloc.
// Messages come out in the order in which they were reserved, across all threads. That order is
// what lets a reused address replay correctly.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct queue;

// `capacity` is a power of two.
struct queue *queue_create(size_t capacity);
void queue_destroy(struct queue *queue);

// Room for a message, aligned to 8 bytes, or NULL if the ring is full. The caller must publish it.
void *queue_reserve(struct queue *queue, size_t size);
void queue_publish(void *message, uint32_t type);

typedef void queue_reader(void *context, uint32_t type, const void *message, size_t size);

// For one thread only. Reads what was reserved before the call, up to the first message that is
// not published yet, and says whether it got through all of it. Types start at 1.
bool queue_drain(struct queue *queue, queue_reader *read, void *context);
