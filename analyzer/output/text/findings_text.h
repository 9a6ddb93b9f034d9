#pragma once

#include "analyzer/output/paragraphs.h"

// A row for each of the largest lines.
void print_shares(struct page *page, const char *label, const struct share *shares);
// These give the first few.
void print_findings(struct page *page, const struct report *report, size_t first, size_t end);
void print_changes(struct page *page, const struct report *report);
