// The forms in which each answer is written.
#pragma once

#include <stdio.h>

#include "analyzer/compare/check.h"
#include "analyzer/compare/diff.h"
#include "analyzer/predict/fit.h"
#include "analyzer/predict/split.h"
#include "analyzer/report.h"

void render_text(const struct report *report, FILE *out);
void render_json(const struct report *report, FILE *out);

void render_fit_text(const struct fit *fit, FILE *out);
void render_fit_json(const struct fit *fit, FILE *out);

void render_split_text(const struct split *split, FILE *out);
void render_split_json(const struct split *split, FILE *out);

void render_diff_text(const struct diff *diff, FILE *out);
void render_diff_json(const struct diff *diff, FILE *out);

void render_check_text(const struct check *check, FILE *out);
void render_check_json(const struct check *check, FILE *out);
