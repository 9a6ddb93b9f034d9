// Each change in the job's own terms: those of Hugging Face's Trainer, of Lightning, or of PyTorch.
#pragma once

#include "analyzer/predict/need/forecast.h"
#include "analyzer/report/report.h"

// `own_words` has the advice for each kind of edit that a finding has worded already, or NULL.
struct change_advice change_advice_of(const struct forecast *forecast,
                                      const struct outcome_of_edits *outcome,
                                      const char *const own_words[EDIT_LIMIT], struct texts *texts);
