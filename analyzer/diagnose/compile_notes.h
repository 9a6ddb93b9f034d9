// What the headline and the notes say of compiles, once the verdict is in.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

void compile_notes_add(const struct evidence *evidence, struct report *report);
