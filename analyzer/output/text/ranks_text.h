// The table of a job's ranks.
#pragma once

#include "analyzer/output/paragraphs.h"

void print_ranks(struct page *page, const struct report *report);
