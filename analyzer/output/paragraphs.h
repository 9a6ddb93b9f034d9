// Lines for a terminal. Everything is printed through here, so everything is escaped.
#pragma once

#include <stdio.h>

#include "analyzer/report/report.h"

#define SIMULATED_NOTE "These figures are from the simulated device."

struct style {
    size_t width; // 0 for the usual
    bool is_ascii;
    bool has_colour;
    bool is_markdown; // for titles and rows
};

struct page {
    FILE *out;
    struct texts texts;
    struct style style;
};

#define FORMAT(...) text_format(&page->texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

size_t page_width(const struct page *page);
// How much of the text goes on a line of this many bytes: up to a space, if there is one.
size_t page_line_size(const char *text, size_t room);

// The label is ours, and is not escaped.
void page_print(struct page *page, const char *label, const char *text, bool wraps);
void page_title(struct page *page, const char *label, const char *text);
// An indented row, unless `text` is NULL. One that does not wrap is code.
void page_row(struct page *page, const char *label, const char *text, bool wraps);

// "train.py:41   out = model(images)"
const char *page_place(struct page *page, struct place place);
// "GPU 0, NVIDIA A100, of 40.0 GiB"
const char *page_device(struct page *page, const struct device_summary *device);
// A size at the right of its column; a dash if it is NAN.
const char *page_cell(struct page *page, double bytes);

// The notes that end every page.
void page_notes(struct page *page, const char *label, const char *const *notices,
                bool is_simulated);
