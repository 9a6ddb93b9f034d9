// The program is installed under two names, and speaks of itself by the one that was typed.
#pragma once

const char *program_name(void);

// The text with that name in each command line that it quotes. The caller frees it.
char *with_program_name(const char *text);
