// Writes trace.db one readable event at a time, then reports on it.
#pragma once

#include "analyzer/predict/fit.h"
#include "schema/trace_writer.h"

void story_begin(uint64_t capacity);
struct trace_writer *story_writer(void);
void story_end(void);
// Ends the story. The report lasts until the next one.
const struct report *story_report(void);

// Adds a trace to a question for `fit` or `split`, with its history. They last until the test ends.
void story_add_run(struct fit_question *question, const char *path);

// The same with these logs beside it, or with no story before, for the logs alone.
const struct report *story_report_with(const char *first_log, const char *second_log);
// That the report has one finding, of this kind.
const struct finding *only_finding(const struct report *report, const char *kind);

// The stack of a line of train.py, called from `parent`.
uint32_t line_in(uint32_t parent, uint32_t line);
uint32_t line(uint32_t line);
uint32_t native(uint32_t parent, const char *module, const char *function);

// Of the events that follow.
void story_thread(uint32_t index);
// A millisecond passes with each event, and this much more.
void story_wait(uint64_t ns);
void emit(struct event event);
// Each returns the block's address.
uint64_t allocate(enum origin origin, uint32_t stack, uint64_t bytes);
uint64_t tensor(uint32_t stack, uint64_t bytes);
void release(enum origin origin, uint64_t address);
void drop(uint64_t tensor);
void launch(const char *kernel, uint64_t first, uint64_t second);
// A compile of `name` that takes a millisecond. `signature` may be NULL.
void compile(enum compile_engine engine, uint32_t stack, const char *name, const char *signature,
             uint64_t instance);
// Marks a step with NVTX.
void step(void);
