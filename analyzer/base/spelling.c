#include "analyzer/base/spelling.h"

#include <ctype.h>

#include "schema/basics.h"

#define LONGEST 32
#define SHORTEST_PART 3

// Edits from one to the other, where swapping two neighbours is one edit.
static size_t edits(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_size][b_size];
}

struct guess guess_for(const char *word) {
    return (struct guess){word, NULL, strcspn(word, "=") / 3 + 1};
}

void guess_consider(struct guess *guess, const char *name) {
    size_t size = strcspn(guess->word, "=");
    if (size > LONGEST || strlen(name) > LONGEST)
        return;
    size_t distance = edits(guess->word, size, name, strlen(name));
    if (size >= SHORTEST_PART && memmem(name, strlen(name), guess->word, size))
        distance = MIN(distance, 1);
    if (distance < guess->distance)
        *guess = (struct guess){guess->word, name, distance};
}
