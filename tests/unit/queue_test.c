#include <pthread.h>
#include <sched.h>

#include "tests/support/checks.h"
#include "tracer/core/queue.h"

#define THREADS 4
#define MESSAGES 20000

struct relay {
    struct queue *queue;
    pthread_mutex_t lock;
    uint64_t sent;
    uint64_t received;
    uint64_t out_of_place;
};

// Numbers are handed out under a lock, as addresses are, but are written after it is let go.
static void *produce(void *argument) {
    struct relay *relay = argument;
    for (int i = 0; i < MESSAGES; i++) {
        size_t words = 1 + i % 9;
        uint64_t *message;
        pthread_mutex_lock(&relay->lock);
        while (!(message = queue_reserve(relay->queue, words * sizeof *message)))
            sched_yield();
        uint64_t number = relay->sent++;
        pthread_mutex_unlock(&relay->lock);
        while (words--)
            message[words] = number;
        queue_publish(message, 1);
    }
    return NULL;
}

static void consume(void *context, uint32_t type, const void *message, size_t size) {
    struct relay *relay = context;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        relay->out_of_place += type != 1 || ((const uint64_t *)message)[i] != relay->received;
    relay->received++;
}

Test(queue, keeps_the_order_of_reservation_across_threads_and_wraps) {
    struct relay relay = {.queue = queue_create(64 * KIB), .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, produce, &relay);
    while (relay.received < (uint64_t)THREADS * MESSAGES) {
        queue_drain(relay.queue, consume, &relay);
        sched_yield();
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_equal(relay.out_of_place, 0);
    queue_destroy(relay.queue);
}

Test(queue, refuses_when_full_and_waits_for_the_unpublished) {
    struct relay relay = {.queue = queue_create(64)};
    void *first = queue_reserve(relay.queue, 24);
    queue_publish(queue_reserve(relay.queue, 24), 1);
    cr_assert_null(queue_reserve(relay.queue, 1));
    cr_assert(!queue_drain(relay.queue, consume, &relay));
    assert_equal(relay.received, 0);
    queue_publish(first, 1);
    cr_assert(queue_drain(relay.queue, consume, &relay));
    assert_equal(relay.received, 2);
    cr_assert_not_null(queue_reserve(relay.queue, 56));
    queue_destroy(relay.queue);
}
