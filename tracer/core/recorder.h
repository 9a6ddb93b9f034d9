// What sources call, on any thread. Nothing here waits, locks or allocates: when the queue is
// full the event is counted and dropped. Before the start and after the stop it does nothing.
#pragma once

#include "tracer/core/messages.h"
#include "tracer/core/queue.h"

bool recorder_start(void);
void recorder_stop(void);
bool recorder_is_on(void);

// For a source that can come before CUDA, as a compile does: starts the whole recording, through
// the function that was registered as the tracer loaded. Says whether it is on.
bool recorder_turn_on(void);
void recorder_register_starter(bool (*start)(void));

// Fills in the time and the thread. `stack` and the STRING_FIELDS hold keys.
void record_event(struct event *event);

uint64_t string_key(const char *text);
// Returns the key, or 0 if the text could not be sent.
uint64_t record_string(const char *text);

// The same for a range's name. Once thousands have been new, as "step 1234" is, digits are left
// out, so that names take no more memory however long the job runs.
uint64_t record_range_name(const char *name);

bool record_text(enum message_type type, uint64_t key, uint64_t number, const char *first,
                 const char *second);
void record_run_value(const char *key, const char *value);
void record_run_number(const char *key, uint64_t number);

// For the report to repeat.
void record_notice(const char *text);
// Warns on stderr and leaves the same words in the trace.
void record_trouble(const char *format, ...) __attribute__((format(printf, 1, 2)));

// For definitions that a source builds itself. NULL if there is no room.
void *recorder_reserve(size_t size);
// A cache of the keys that were defined. It may forget, which only costs a second definition.
bool recorder_knows(uint64_t key);
void recorder_learn(uint64_t key);

// The time of an event that happened at this reading of the clock.
uint64_t recorder_time(uint64_t clock_ns);

// Devices on which the job has done something, a bit each.
void recorder_note_device(uint32_t device);
uint64_t recorder_devices(void);

// For the writer.
struct queue *recorder_queue(void);
bool recorder_has_news(void);
uint64_t recorder_take_dropped(void);
