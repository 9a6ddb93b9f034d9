#include "tracer/core/recorder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "schema/clock.h"
#include "schema/tables.h"
#include "tracer/core/warn.h"

// About 250,000 events: seconds of a busy job, should the disk stall.
#define QUEUE_BYTES (16 * MIB)
#define KNOWN_KEYS (1U << 17)
// Its pages are touched only by a job with more call sites than the first table holds.
#define EVICTED_KEYS (1U << 20)
#define MOST_NUMBERED_NAMES 5000
// The longest kernel names in PyTorch are a few kilobytes.
#define MAX_TEXT_BYTES (16 * KIB)

static struct queue *queue;
static bool (*starter)(void);
static uint64_t start_ns;
static _Atomic bool is_on;
static _Atomic bool has_news;
static _Atomic uint64_t dropped;
static _Atomic uint64_t devices;
static _Atomic uint64_t known_keys[KNOWN_KEYS];
static _Atomic uint64_t evicted_keys[EVICTED_KEYS];

bool recorder_start(void) {
    start_ns = clock_now();
    queue = queue_create(QUEUE_BYTES);
    is_on = queue != NULL;
    return is_on;
}

void recorder_stop(void) {
    is_on = false;
}

bool recorder_is_on(void) {
    return is_on;
}

void recorder_register_starter(bool (*start)(void)) {
    starter = start;
}

bool recorder_turn_on(void) {
    return starter && starter();
}

uint64_t recorder_time(uint64_t clock_ns) {
    return clock_ns - MIN(clock_ns, start_ns);
}

void *recorder_reserve(size_t size) {
    return is_on ? queue_reserve(queue, size) : NULL;
}

static uint64_t thread_id(void) {
    static _Thread_local uint64_t id;
    return id ?: (id = (uint64_t)syscall(SYS_gettid));
}

void record_event(struct event *event) {
    event->time_ns = recorder_time(clock_now());
    event->thread = thread_id();
    struct event_layout layout = event_layout(event->kind);
    size_t words = 1 + layout.count + event->address_count;
    uint64_t *message = recorder_reserve(words * sizeof *message);
    if (!message) {
        dropped += is_on;
        return;
    }
    uint64_t *word = message;
    *word++ = event->kind;
    for (unsigned i = 0; i < layout.count; i++)
        *word++ = event->field[layout.fields[i]];
    if (event->address_count)
        memcpy(word, event->addresses, event->address_count * sizeof *word);
    queue_publish(message, MESSAGE_EVENT);
    if (!has_news && event->kind != EVENT_TEARDOWN)
        has_news = true;
}

bool record_text(enum message_type type, uint64_t key, uint64_t number, const char *first,
                 const char *second) {
    size_t first_size = strnlen(first, MAX_TEXT_BYTES);
    size_t second_size = strnlen(second, MAX_TEXT_BYTES);
    struct text_message *message = recorder_reserve(sizeof *message + first_size + second_size + 2);
    if (!message)
        return false;
    message->key = key;
    message->number = number;
    *(char *)mempcpy(message->texts, first, first_size) = '\0';
    *(char *)mempcpy(message->texts + first_size + 1, second, second_size) = '\0';
    queue_publish(message, type);
    return true;
}

// A key has two neighbouring places, so that two busy keys do not keep evicting each other.
bool recorder_knows(uint64_t key) {
    return known_keys[key % KNOWN_KEYS] == key || known_keys[(key % KNOWN_KEYS) ^ 1] == key ||
           evicted_keys[key % EVICTED_KEYS] == key;
}

void recorder_learn(uint64_t key) {
    uint64_t evicted = atomic_exchange(&known_keys[key % KNOWN_KEYS], key);
    if (evicted && evicted != key)
        evicted = atomic_exchange(&known_keys[(key % KNOWN_KEYS) ^ 1], evicted);
    if (evicted && evicted != key)
        evicted_keys[evicted % EVICTED_KEYS] = evicted;
}

uint64_t string_key(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

uint64_t record_string(const char *text) {
    if (!text)
        return 0;
    uint64_t key = string_key(text);
    if (recorder_knows(key))
        return key;
    if (!record_text(MESSAGE_STRING, key, 0, text, ""))
        return 0;
    recorder_learn(key);
    return key;
}

uint64_t record_range_name(const char *name) {
    static _Atomic unsigned new_names;
    if (!name || !is_on)
        return 0;
    uint64_t key = string_key(name);
    if (recorder_knows(key))
        return key;
    if (new_names < MOST_NUMBERED_NAMES) {
        new_names++;
        return record_string(name);
    }
    char text[256];
    size_t size = 0;
    for (; *name && size + 1 < sizeof text; name++)
        if (*name < '0' || *name > '9')
            text[size++] = *name;
    text[size] = '\0';
    return record_string(text);
}

void record_run_value(const char *key, const char *value) {
    record_text(MESSAGE_RUN_VALUE, 0, 0, key, value);
}

void record_run_number(const char *key, uint64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, number);
    record_run_value(key, text);
}

void record_notice(const char *text) {
    record_text(MESSAGE_NOTICE, 0, 0, text, "");
}

void record_trouble(const char *format, ...) {
    char text[WARNING_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    warn("%s", text);
    record_notice(text);
    has_news = true;
}

void recorder_note_device(uint32_t device) {
    if (device < TRACE_MAX_DEVICES && !(devices & 1ULL << device))
        devices |= 1ULL << device;
}

uint64_t recorder_devices(void) {
    return devices;
}

struct queue *recorder_queue(void) {
    return queue;
}

bool recorder_has_news(void) {
    return has_news;
}

uint64_t recorder_take_dropped(void) {
    return atomic_exchange(&dropped, 0);
}
