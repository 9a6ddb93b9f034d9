// Hides what looks like a secret: the value of an argument named like one, a URL's password, and a
// token of a well-known shape. Each becomes "***".
#pragma once

#include "analyzer/base/text.h"

// For a command line, or any other text that is not code.
const char *without_secrets(const char *text, struct texts *texts);
// In code only a literal is hidden, since `key=name` gives nothing away.
const char *code_without_secrets(const char *code, struct texts *texts);
