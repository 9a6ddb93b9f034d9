// Writes pickles of protocol 2, in the few opcodes that PyTorch's viewer reads.
#pragma once

#include <stdint.h>
#include <stdio.h>

#define PICKLE_START "\x80\x02"
#define PICKLE_STOP "."
#define OPEN_LIST "]("
#define CLOSE_LIST "e"
#define OPEN_DICT "}("
#define CLOSE_DICT "u"
#define PICKLE_TRUE "\x88"
#define PICKLE_FALSE "\x89"
#define PICKLE_PAIR "\x86"

void pickle_put_text(FILE *out, const char *text);
// The viewer fails on nine bytes, so the top bit is dropped.
void pickle_put_number(FILE *out, uint64_t number);

// Gives the last value a number, and puts the value that has a number.
void pickle_put_memo(FILE *out, uint32_t memo);
void pickle_put_again(FILE *out, uint32_t memo);
