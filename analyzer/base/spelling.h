// Which of some names a mistyped word was meant to be.
#pragma once

#include <stddef.h>

struct guess {
    const char *word; // up to an equals sign, if it has one
    const char *best; // NULL while no name is near enough
    size_t distance;
};

struct guess guess_for(const char *word);
void guess_consider(struct guess *guess, const char *name);
