// The readers of each framework's log. One is shown each line that has a word with "ompil" in it,
// and says whether the line was its own.
#pragma once

#include "analyzer/import/log_sink.h"
#include "schema/basics.h"

bool mindspore_log_read(struct log_sink *sink, const struct log_message *message);
bool torch_log_read(struct log_sink *sink, const struct log_message *message);
bool jax_log_read(struct log_sink *sink, const struct log_message *message);

// Ends a compile that is still pending when its file ends.
void mindspore_log_finish(struct log_sink *sink, struct log_process *process);
void torch_log_finish(struct log_sink *sink, struct log_process *process);

// What follows these words in the line, or NULL.
static inline const char *text_after(const struct log_message *message, const char *words) {
    const char *found = strstr(message->text, words);
    return found ? found + strlen(words) : NULL;
}
