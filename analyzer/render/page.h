// Lines for a terminal. Everything is printed through here, so everything is escaped.
#pragma once

#include <stdio.h>

#include "analyzer/report.h"

struct page {
    FILE *out;
    struct texts texts;
};

#define FORMAT(...) text_format(&page->texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

// The label is ours, and is not escaped.
void page_print(struct page *page, const char *label, const char *text, bool wraps);
// An indented row, unless `text` is NULL.
void page_row(struct page *page, const char *label, const char *text, bool wraps);

// "train.py:41   out = model(images)"
const char *page_place(struct page *page, struct place place);
// A size at the right of its column; a dash if it is NAN.
const char *page_cell(struct page *page, double bytes);

// The notes that end every page.
void page_notes(struct page *page, const char *label, const char *const *notices,
                bool is_simulated);
