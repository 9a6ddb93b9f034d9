// The forms in which a report is written.
#pragma once

#include <stdio.h>

#include "analyzer/report.h"

void render_text(const struct report *report, FILE *out);
void render_json(const struct report *report, FILE *out);
