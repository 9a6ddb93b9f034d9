// The delivery of activity records: late, shuffled and from CUPTI's own thread. The newest are
// held back until a forced flush, which gives some of them without times.
#include <pthread.h>
#include <stb/stb_ds.h>
#include <stdatomic.h>
#include <time.h>

#include "simulator/cupti/subscriber.h"

#define RECORDS_PER_DELIVERY 4096
#define INCOMPLETE_RECORDS 8
#define DROP_EVERY 10
#define DEVICE_BUFFER_BYTES (3 * 3200000ULL)
#define LARGEST_RECORD_BYTES 512

struct pending_record {
    struct sim_activity activity;
    uint64_t time_ns;
};

static struct activity_client process_client;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t batch_ready = PTHREAD_COND_INITIALIZER;

#define CLIENT_COUNT (MAX_SUBSCRIBERS + 1)

static struct activity_client *client_at(size_t index) {
    return index < MAX_SUBSCRIBERS ? &subscribers[index].activity : &process_client;
}

static uint64_t client_now(const struct activity_client *client) {
    if (client->clock)
        return client->clock();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static bool has_callbacks(const struct activity_client *client) {
    return client->request || client->request_v2;
}

// With `lock` held.
static void ensure_buffer(struct activity_client *client) {
    if (client->buffer || !has_callbacks(client))
        return;
    enum sim_place before = *sim_place();
    *sim_place() = SIM_IN_OTHER_CALLBACK;
    size_t most_records = 0;
    if (client->request_v2)
        client->request_v2(&client->buffer, &client->buffer_size, &most_records,
                           &(CUpti_BufferCallbackRequestInfo){0});
    else
        client->request(&client->buffer, &client->buffer_size, &most_records);
    *sim_place() = before;
    if (!client->buffer || client->buffer_size < LARGEST_RECORD_BYTES ||
        (uintptr_t)client->buffer % 8)
        sim_abort("the tool refused an activity buffer, or gave a tiny or misaligned one");
}

static void hand_over(struct activity_client *client, const struct pending_record *records,
                      size_t count) {
    enum sim_place before = *sim_place();
    *sim_place() = SIM_IN_OTHER_CALLBACK;
    for (size_t next = 0; next < count;) {
        pthread_mutex_lock(&lock);
        ensure_buffer(client);
        uint8_t *buffer = client->buffer;
        size_t size = client->buffer_size;
        client->buffer = NULL;
        pthread_mutex_unlock(&lock);
        size_t used = 0;
        for (; next < count && size - used >= LARGEST_RECORD_BYTES; next++)
            used += record_write(buffer + used, &records[next].activity, records[next].time_ns);
        if (client->complete_v2)
            client->complete_v2(buffer, size, used, &(CUpti_BufferCallbackCompleteInfo){0});
        else
            client->complete(NULL, 0, buffer, size, used);
    }
    *sim_place() = before;
}

static void deliver(struct activity_client *client, size_t least, bool is_forced) {
    pthread_mutex_lock(&lock);
    struct pending_record *records = NULL;
    size_t count = arrlenu(client->pending);
    if (count >= least && has_callbacks(client)) {
        records = client->pending;
        client->pending = NULL;
        size_t complete = count - MIN(count, INCOMPLETE_RECORDS);
        for (size_t i = complete; i < count; i++) {
            if (!is_forced)
                arrput(client->pending, records[i]);
            else if (records[i].activity.name && i % 2)
                records[i].time_ns = 0;
        }
        count = is_forced ? count : complete;
    }
    pthread_mutex_unlock(&lock);
    if (!records)
        return;
    unsigned seed = (unsigned)count;
    for (size_t i = count; i > 1; i--) {
        size_t other = (size_t)rand_r(&seed) % i;
        struct pending_record swapped = records[i - 1];
        records[i - 1] = records[other];
        records[other] = swapped;
    }
    hand_over(client, records, count);
    arrfree(records);
}

static void deliver_to_all(size_t least, bool is_forced) {
    pthread_mutex_lock(&delivery_lock);
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        deliver(client_at(i), least, is_forced);
    pthread_mutex_unlock(&delivery_lock);
}

static void *work(void *unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        pthread_cond_wait(&batch_ready, &lock);
        pthread_mutex_unlock(&lock);
        deliver_to_all(RECORDS_PER_DELIVERY, false);
    }
    return NULL;
}

static void start_worker(void) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, work, NULL) != 0)
        sim_abort("cannot start CUPTI's thread");
    pthread_setname_np(worker, "simgpu-cupti");
    pthread_detach(worker);
}

void activity_add(const struct sim_activity *activity) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        struct activity_client *client = client_at(i);
        if (!client->enabled[activity->kind])
            continue;
        ensure_buffer(client);
        if (++client->made % DROP_EVERY == 0 && sim_has_quirk(QUIRK_DROP_RECORDS))
            client->dropped++;
        else
            arrput(client->pending, ((struct pending_record){*activity, client_now(client)}));
        if (arrlen(client->pending) >= RECORDS_PER_DELIVERY)
            pthread_cond_signal(&batch_ready);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t activity_context_bytes(void) {
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        if (client_at(i)->enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] &&
            !client_at(i)->buffers_on_host)
            return DEVICE_BUFFER_BYTES;
    return 0;
}

void activity_stop(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        memset(client_at(i)->enabled, 0, sizeof client_at(i)->enabled);
        arrfree(client_at(i)->pending);
    }
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (*sim_place() == SIM_IN_OTHER_CALLBACK)
        sim_abort("cuptiActivityFlushAll was called from a resource or buffer callback");
    sim_count_flush();
    bool has_client = false;
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        has_client |= has_callbacks(client_at(i));
    deliver_to_all(0, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return has_client ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

static CUptiResult allow_old_call(void) {
    return cupti_is_shared() ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : cupti_start();
}

static CUptiResult allow_new_call(CUpti_SubscriberHandle subscriber) {
    if (sim_settings()->cupti_version < 130200)
        sim_abort("a _v2 activity call was made, which this CUPTI version does not have");
    return subscriber && subscriber->is_taken ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult enable(struct activity_client *client, CUpti_ActivityKind kind, bool on) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (kind <= CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    pthread_once(&once, start_worker);
    client->enabled[kind] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return allow_old_call() ?: enable(&process_client, kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    return allow_old_call() ?: enable(&process_client, kind, false);
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
                                   CUpti_ActivityConfig *config) {
    return allow_new_call(subscriber) ?: enable(&subscriber->activity, kind, true);
}

// Whoever registers last gets every record, even after its subscription was refused.
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    CUptiResult result = request && complete ? allow_old_call() : CUPTI_ERROR_INVALID_PARAMETER;
    if (result == CUPTI_SUCCESS &&
        !(process_client.request && sim_has_quirk(QUIRK_STICKY_RECORDS))) {
        pthread_mutex_lock(&delivery_lock);
        process_client.request = request;
        process_client.complete = complete;
        pthread_mutex_unlock(&delivery_lock);
    }
    return result;
}

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber,
                                              CUpti_BuffersCallbackRequestFunc_v2 request,
                                              CUpti_BuffersCallbackCompleteFunc_v2 complete) {
    CUptiResult result =
        request && complete ? allow_new_call(subscriber) : CUPTI_ERROR_INVALID_PARAMETER;
    if (result == CUPTI_SUCCESS) {
        subscriber->activity.request_v2 = request;
        subscriber->activity.complete_v2 = complete;
    }
    return result;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    CUptiResult result = clock ? allow_old_call() : CUPTI_ERROR_INVALID_PARAMETER;
    if (result == CUPTI_SUCCESS)
        process_client.clock = clock;
    return result;
}

static CUptiResult set_attribute(struct activity_client *client, CUpti_ActivityAttribute attribute,
                                 const size_t *size, const void *value) {
    if (!size || !value)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (attribute == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED)
        client->buffers_on_host = *(const uint8_t *)value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size,
                                      void *value) {
    return allow_old_call() ?: set_attribute(&process_client, attribute, size, value);
}

CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityAttribute attribute, size_t *size,
                                         void *value) {
    return allow_new_call(subscriber)
               ?: set_attribute(&subscriber->activity, attribute, size, value);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    *dropped = atomic_exchange(&process_client.dropped, 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle subscriber,
                                                 CUcontext context, uint32_t stream,
                                                 size_t *dropped) {
    CUptiResult result = allow_new_call(subscriber);
    if (result == CUPTI_SUCCESS)
        *dropped = atomic_exchange(&subscriber->activity.dropped, 0);
    return result;
}
