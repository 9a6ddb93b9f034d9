// A message with its white space taken out, so that it reads the same however it was wrapped.
// Only two numbers that follow each other keep a space between them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_MESSAGE_BYTES 6144

struct message_text {
    char text[MAX_MESSAGE_BYTES];
    size_t size;
    bool ends_in_space;
};

// What does not fit is left out.
void message_add_line(struct message_text *message, const char *line, size_t size);

// These take `words` as they are written, with their spaces. Each gives NULL or NAN if they are not
// there. Every framework's units are binary.
const char *message_find(const char *text, const char *words);
const char *message_past(const char *text, const char *words);
// Just past their last occurrence that ends by `end`.
const char *message_past_last(const char *text, const char *end, const char *words);
double message_size_at(const char *text);
double message_size_after(const char *text, const char *words);
double message_size_before(const char *text, const char *words);
