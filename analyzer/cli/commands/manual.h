// The commands' tables, written out for a terminal, for man, and for a shell's completion.
#pragma once

#include <stdio.h>

#include "analyzer/cli/common/options.h"

void manual_print_commands(FILE *out);
void manual_print_command(const struct command *command, FILE *out);
void manual_print_man_page(FILE *out);
// For bash, and for zsh through its bashcompinit.
void manual_print_completion(FILE *out);
