#include "analyzer/sandbox/base/notes.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/settings.h"

#define LONGEST_NOTE 512
// A job that retries for ever must fill neither the terminal nor the disk.
#define MOST_OF_A_KIND 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct written_note {
    const char *kind;
    char text[LONGEST_NOTE];
} * written;

// NULL if it is not written, being old or one too many.
static const char *add_note(const char *kind, const char *format, va_list arguments) {
    struct written_note new = {.kind = kind};
    vsnprintf(new.text, sizeof new.text, format, arguments);
    for (char *at = new.text; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    size_t count = 0;
    FOR_EACH (old, written)
        if (strcmp(old->kind, kind) == 0 &&
            (++count == MOST_OF_A_KIND || strcmp(old->text, new.text) == 0))
            return NULL;
    arrput(written, new);
    FILE *file = fopen(settings.notes, "ae");
    if (file) {
        fprintf(file, "%s %s\n", kind, new.text);
        fclose(file);
    }
    return arrlast(written).text;
}

void note(const char *kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    add_note(kind, format, arguments);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}

void note_refusal(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    const char *text = add_note("refused", format, arguments);
    if (text)
        fprintf(stderr, "vramtrace: refused %s. --allow-network would let it through.\n", text);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}
