// A page's titles and rows as Markdown, in which a trace's text makes no link, mention or markup.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// The labels are ours, and may be empty.
void markdown_title(const char *label, const char *text, FILE *out);
void markdown_row(const char *label, const char *text, bool is_code, FILE *out);
