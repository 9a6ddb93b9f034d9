#pragma once

#include "analyzer/output/paragraphs.h"

// A table for each device, with a column for each moment.
void print_ledgers(struct page *page, const struct report *report);
