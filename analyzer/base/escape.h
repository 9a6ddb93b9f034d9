// Text from a trace is data. These make it safe to show, and the caller frees the result.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The length of the first character, or 0 if it is not valid UTF-8.
size_t decode_utf8(const char *text, uint32_t *point);

// Bytes that are not UTF-8 become \xNN.
char *escape_invalid_utf8(const char *text);

// So do control characters, and the marks that reorder text.
char *escape_for_terminal(const char *text);

// So does all that is not ASCII, as \uNNNN; but an arrow becomes "->".
char *escape_for_ascii(const char *text);

// As for a terminal, and then for HTML or XML.
char *escape_for_markup(const char *text);
