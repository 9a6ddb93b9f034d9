// Quantities as people type them. Each is false for anything else.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// "24GiB", "1.5 GB", "512M" or plain bytes. A lone K, M, G or T is binary.
bool parse_bytes(const char *text, uint64_t *bytes);
// "2.5s", "300ms", "10min" or "1h".
bool parse_duration(const char *text, uint64_t *nanoseconds);
bool parse_count(const char *text, uint64_t *count);
