// The tracer's only voice: one line on stderr.
#pragma once

#define WARNING_BYTES 1024

void warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
