// What the memory is: the job's facts, its tensors, its cards side by side, and its idle pools.
#pragma once

#include "analyzer/output/paragraphs.h"

void print_job(struct page *page, const struct job_facts *job);
void print_tensors(struct page *page, const struct report *report);
void print_cards(struct page *page, const struct report *report);
void print_idle_pools(struct page *page, const struct report *report);
