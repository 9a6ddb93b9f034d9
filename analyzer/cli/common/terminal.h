// What standard output can show.
#pragma once

#include "analyzer/output/paragraphs.h"

#define LEAST_WIDTH 40
#define GREATEST_WIDTH 1000

// A terminal that takes escape codes.
bool terminal_is_live(void);

// Its width, or that in COLUMNS; and colour only on a terminal, without NO_COLOR.
struct style terminal_style(void);
