// The inside of the simulated libcupti: who has subscribed, and to what.
#pragma once

#include "schema/basics.h"
#include "simulator/tool_interface.h"

#define MAX_SUBSCRIBERS COUNT_OF(((struct sim_call *)0)->tool_data)
#define MAX_CALLBACK_ID 1024
#define VERSION_WITH_SEVERAL_SUBSCRIBERS 130300

// One receiver of activity records: a subscriber, or the process as a whole under the old API.
struct activity_client {
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    CUpti_BuffersCallbackRequestFunc_v2 request_v2;
    CUpti_BuffersCallbackCompleteFunc_v2 complete_v2;
    CUpti_TimestampCallbackFunc clock;
    bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
    bool buffers_on_host;
    uint8_t *buffer; // asked for when the first record is made, by the thread that makes it
    size_t buffer_size;
    struct pending_record *pending;
    uint64_t made;
    _Atomic size_t dropped;
};

struct CUpti_Subscriber_st {
    _Atomic bool is_taken;
    CUpti_CallbackFunc callback;
    void *data;
    bool enabled[CUPTI_CB_DOMAIN_SIZE][MAX_CALLBACK_ID];
    struct activity_client activity;
};

extern struct CUpti_Subscriber_st subscribers[MAX_SUBSCRIBERS];

// Attaches to the driver, as the first call of any CUPTI function does.
CUptiResult cupti_start(void);
// Whether subscribers have chosen the _v2 calls, which cannot be mixed with the old ones.
bool cupti_is_shared(void);

void activity_add(const struct sim_activity *activity);
uint64_t activity_context_bytes(void);
void activity_stop(void);

// Lays a record out as the reported CUPTI version does. Returns its size.
size_t record_write(void *record, const struct sim_activity *activity, uint64_t time_ns);
size_t record_size(CUpti_ActivityKind kind);
