// The readers of each framework's log. One is shown each line that could be about a compile, and
// says whether the line was its own.
#pragma once

#include "analyzer/input/log/log_sink.h"
#include "schema/basics.h"

bool mindspore_log_read(struct log_sink *sink, const struct log_message *message);
bool torch_log_read(struct log_sink *sink, const struct log_message *message);
bool jax_log_read(struct log_sink *sink, const struct log_message *message);

// Ends a compile that is still pending when its file ends.
void mindspore_log_finish(struct log_sink *sink, struct log_process *process);
void torch_log_finish(struct log_sink *sink, struct log_process *process);
void torch_log_finish_limit(struct log_sink *sink);

// strstr, which on lines this short spends most of its time getting ready.
static inline const char *find_words(const char *text, const char *words) {
    for (; (text = strchr(text, *words)); text++)
        if (text[1] == words[1] && starts_with(text, words))
            return text;
    return NULL;
}

// What follows these words in the message, or NULL.
static inline const char *text_after(const struct log_message *message, const char *words) {
    const char *found = find_words(message->body, words);
    return found ? found + strlen(words) : NULL;
}
