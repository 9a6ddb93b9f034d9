#include "analyzer/input/simulator_notes.h"

#include <stdio.h>

#include "analyzer/base/containers.h"

#define MOST_OF_A_KIND 256

static void add_note(struct simulator_notes *notes, enum note_kind kind, const char *text) {
    FOR_EACH (known, notes->of_kind[kind])
        if (strcmp(*known, text) == 0)
            return;
    if (arrlen(notes->of_kind[kind]) < MOST_OF_A_KIND)
        arrput(notes->of_kind[kind], text_format(&notes->texts, "%s", text));
}

void simulator_notes_read(struct simulator_notes *notes, const char *path) {
#define X(NAME, word) word " ",
    static const char *const STARTS[] = { NOTE_KINDS(X) };
#undef X
    simulator_notes_deinit(notes);
    FILE *file = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0 && strchr(line, '\n');) {
        line[strcspn(line, "\n")] = '\0';
        for (enum note_kind kind = 0; kind < NOTE_LIMIT; kind++)
            if (starts_with(line, STARTS[kind]))
                add_note(notes, kind, line + strlen(STARTS[kind]));
    }
    if (file)
        fclose(file);
}

void simulator_notes_deinit(struct simulator_notes *notes) {
    for (enum note_kind kind = 0; kind < NOTE_LIMIT; kind++)
        arrfree(notes->of_kind[kind]);
    texts_deinit(&notes->texts);
    *notes = (struct simulator_notes){0};
}

int64_t notes_largest(const struct simulator_notes *notes, enum note_kind kind) {
    int64_t largest = 0;
    FOR_EACH (text, notes->of_kind[kind])
        largest = MAX(largest, strtoll(*text, NULL, 10));
    return largest;
}

int64_t notes_sum(const struct simulator_notes *notes, enum note_kind kind) {
    int64_t sum = 0;
    FOR_EACH (text, notes->of_kind[kind])
        sum += strtoll(*text, NULL, 10);
    return sum;
}
