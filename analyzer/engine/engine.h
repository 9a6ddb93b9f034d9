// From events to a summary, in one pass. It is the one part of the analyzer that follows events.
// What is known only later, such as which marks are the steps or where the teardown began, is kept
// for each candidate, and chosen when a summary is asked for.
#pragma once

#include "analyzer/engine/summary/summary.h"

struct engine;

// For an export, which is made of the events themselves. Either function may be NULL.
struct observer {
    void *context;
    // After the event has been played.
    void (*on_event)(void *context, struct engine *engine, const struct event *event);
    // Its tick of birth, or of death if it has one, says when.
    void (*on_block)(void *context, const struct block *block, uint32_t stack, uint64_t time_ns);
};

struct engine_options {
    struct summary_contents contents;
    struct observer observer;
};

// The trace must outlast the engine and its summaries. It may be refreshed between batches.
struct engine *engine_create(const struct trace *trace, const struct engine_options *options);
void engine_destroy(struct engine *engine);

void engine_feed(struct engine *engine, const struct event_batch *batch);
// Plays the few events that were waiting on later ones.
void engine_end_input(struct engine *engine);

// At any moment; feeding can go on. The result does not depend on earlier calls.
struct summary *engine_summarize(const struct engine *engine);

// For an observer: the present state.
const struct trace *engine_trace(const struct engine *engine);
uint64_t engine_tick(const struct engine *engine);
// NULL past the last device that has been seen.
const struct usage *engine_usage(const struct engine *engine, uint32_t device);
const struct stack_info *engine_stack(const struct engine *engine, uint32_t stack);
// The driver's block that holds this address, or NULL.
const struct block *engine_driver_block(struct engine *engine, uint64_t address);
