#pragma once

#include "analyzer/output/paragraphs.h"

// The largest groups. Nothing, where no shape was recorded.
void print_tensors(struct page *page, const struct report *report);

// "float32 [32, 512]"; NULL if it is not known.
const char *page_shape(struct page *page, const struct shape *shape);
