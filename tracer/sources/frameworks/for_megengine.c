// The blocks of MegEngine's compute nodes, and the queue on which its interpreter runs operators.
#include <stdatomic.h>

#include "schema/basics.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/common/tasks.h"

#define ALLOCATE_SYMBOL "_ZNK3mgb8CompNode12alloc_deviceEm"
#define FREE_SYMBOL "_ZNK3mgb8CompNode11free_deviceEPv"
#define QUEUE "_ZN3mgb19SCQueueSynchronizer"
#define MAX_QUEUES 16

// mgb::CompNode
struct node {
    const void *implementation;
};

// Its tasks run in the order in which they were added.
struct queue {
    void *_Atomic address;
    _Atomic uint64_t added;
    _Atomic uint64_t done;
};

static struct pool gpu_pool = {.name = "megengine"};
static struct pool cpu_pool = {.name = "megengine", .location = LOCATION_ON_HOST};
static struct queue queues[MAX_QUEUES];

static void *(*allocate)(const struct node *node, size_t bytes);
static void (*release)(const struct node *node, void *address);
static void (*construct_queue)(void *queue, size_t spins);
static void (*add_task)(void *queue);
static void (*wait_for_tasks)(void *queue);
static size_t (*fetch_tasks)(void *queue, size_t most, size_t least);
static void (*commit_tasks)(void *queue, size_t count);

// NULL unless it is recorded. The default CPU node holds the host's copies of values.
static struct pool *pool_of(const struct node *node) {
    const char *name = class_name_of(node->implementation);
    struct pool *pool = starts_with(name, "N3mgb12CudaCompNode")                    ? &gpu_pool
                        : starts_with(name, "N3mgb11CpuCompNode20CompNodeRecorder") ? &cpu_pool
                                                                                    : NULL;
    return pool && pool_is_recorded(pool) ? pool : NULL;
}

struct request {
    struct pool *pool;
    size_t bytes;
    void *address;
};

static void record(const struct request *request) {
    pool_set_growing(NULL);
    pool_record_block(request->pool, first_device(), (uint64_t)request->address, request->bytes);
}

// A node that has no memory throws.
static void *on_allocate(const struct node *node, size_t bytes) {
    struct pool *pool = pool_of(node);
    if (!pool)
        return allocate(node, bytes);
    __attribute__((cleanup(record))) struct request request = {pool, bytes, NULL};
    pool_set_growing(pool);
    return request.address = allocate(node, bytes);
}

static void on_release(const struct node *node, void *address) {
    if (pool_of(node))
        pool_record_release((uint64_t)address);
    release(node, address);
}

static struct queue *find_queue(const void *address) {
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++)
        if (queue->address == address)
            return queue;
    return NULL;
}

// Only while it is empty, since that is how its counts come to agree.
static void follow_queue(void *address) {
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES && !find_queue(address); queue++)
        atomic_compare_exchange_strong(&queue->address, &(void *){NULL}, address);
}

static uint64_t task_number(const struct queue *queue, uint64_t count) {
    return (count + 1) * MAX_QUEUES + (uint64_t)(queue - queues);
}

static void on_construct_queue(void *address, size_t spins) {
    construct_queue(address, spins);
    follow_queue(address);
}

static void on_wait_for_tasks(void *address) {
    wait_for_tasks(address);
    follow_queue(address);
}

static void on_add_task(void *address) {
    struct queue *queue = find_queue(address);
    if (queue)
        pool_note_task(&cpu_pool, task_number(queue, queue->added++));
    add_task(address);
}

static size_t on_fetch_tasks(void *address, size_t most, size_t least) {
    size_t count = fetch_tasks(address, most, least);
    struct queue *queue = find_queue(address);
    task_enter(queue && count == 1 ? task_number(queue, queue->done) : 0);
    return count;
}

static void on_commit_tasks(void *address, size_t count) {
    struct queue *queue = find_queue(address);
    if (queue)
        queue->done += count;
    commit_tasks(address, count);
}

#define INTERCEPT(symbol, name) \
    module_intercept(module, handle, symbol, on_##name, (void **)&(name))

static void attach_pool(const struct module *module, void *handle) {
    if (!INTERCEPT(FREE_SYMBOL, release) || !INTERCEPT(ALLOCATE_SYMBOL, allocate))
        pool_give_up(ENGINE_MEGENGINE);
}

static void attach_interpreter(const struct module *module, void *handle) {
    if (module_imports(module, ALLOCATE_SYMBOL) && INTERCEPT(FREE_SYMBOL, release))
        INTERCEPT(ALLOCATE_SYMBOL, allocate);
    if (INTERCEPT(QUEUE "12producer_addEv", add_task) &&
        INTERCEPT(QUEUE "15consumer_commitEm", commit_tasks) &&
        INTERCEPT(QUEUE "14consumer_fetchEmm", fetch_tasks)) {
        INTERCEPT(QUEUE "C1Em", construct_queue);
        INTERCEPT(QUEUE "13producer_waitEv", wait_for_tasks);
    }
}

const struct hook HOOKS_OF_megengine[] = {
    {"libmegengine_shared.so", NULL, attach_pool},
    {"_imperative_rt.*", NULL, attach_interpreter},
    {0},
};
