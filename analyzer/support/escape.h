// Text from a trace is data. These make it safe to show, and the caller frees the result.
#pragma once

// Bytes that are not UTF-8 become \xNN.
char *escape_invalid_utf8(const char *text);

// So do control characters, and the marks that reorder text.
char *escape_for_terminal(const char *text);
