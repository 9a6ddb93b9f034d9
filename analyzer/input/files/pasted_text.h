// Undoes what terminals, web pages and word processors do to text that is copied from them.
#pragma once

#include "analyzer/input/files/text_lines.h"

// The next line, with no colour codes, quote marks before it or HTML entities, and with plain
// spaces, dashes and quotes. Code fences are left out.
bool pasted_text_next(struct text_lines *lines, struct text_line *line);
