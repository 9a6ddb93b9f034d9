#include "analyzer/input/log/message_text.h"

#include <ctype.h>
#include <math.h>

#include "schema/basics.h"

#define DIGITS "0123456789"
#define LONGEST_WORDS 96
#define LONGEST_UNIT 5

static bool is_digit(char letter) {
    return isdigit((unsigned char)letter);
}

static bool ends_in_number(const struct message_text *message) {
    const char *end = message->text + message->size;
    return message->size >= 2 &&
           (is_digit(end[-1]) || (strchr(".,", end[-1]) && is_digit(end[-2])));
}

// Whether a line that starts with a digit goes on with the number that ended the line before. A
// date, a time, a rank or a progress bar does not.
static bool continues_number(char last, const char *line) {
    size_t digits = strspn(line, DIGITS);
    bool has_fraction = line[digits] == '.' && is_digit(line[digits + 1]);
    const char *next = line + strspn(line, DIGITS ".,");
    if ((*next && strchr("-/:%|[", *next)) || starts_with(next, " ["))
        return false;
    return is_digit(last) || (!has_fraction && (last == '.' || digits == 3));
}

void message_add_line(struct message_text *message, const char *line, size_t size) {
    for (size_t i = 0; i < size && message->size + 2 < MAX_MESSAGE_BYTES; i++) {
        if (isspace((unsigned char)line[i])) {
            message->ends_in_space = true;
            continue;
        }
        if (is_digit(line[i]) && ends_in_number(message) &&
            (message->ends_in_space ||
             (!i && !continues_number(message->text[message->size - 1], line))))
            message->text[message->size++] = ' ';
        message->text[message->size++] = line[i];
        message->ends_in_space = false;
    }
    message->text[message->size] = '\0';
}

static size_t squeeze(const char *words, char squeezed[LONGEST_WORDS]) {
    size_t size = 0;
    for (; *words && size + 1 < LONGEST_WORDS; words++)
        if (*words != ' ')
            squeezed[size++] = *words;
    squeezed[size] = '\0';
    return size;
}

const char *message_find(const char *text, const char *words) {
    char squeezed[LONGEST_WORDS];
    squeeze(words, squeezed);
    return strstr(text, squeezed);
}

const char *message_past(const char *text, const char *words) {
    char squeezed[LONGEST_WORDS];
    size_t size = squeeze(words, squeezed);
    const char *found = strstr(text, squeezed);
    return found ? found + size : NULL;
}

const char *message_past_last(const char *text, const char *end, const char *words) {
    const char *last = NULL;
    while ((text = message_past(text, words)) && text <= end)
        last = text;
    return last;
}

// "1.50GiB", "3.62GB", "1,024bytes" or "4096B".
double message_size_at(const char *text) {
    if (!text || !is_digit(*(text += strspn(text, " :[("))))
        return NAN;
    double value = 0;
    double scale = 0;
    for (; is_digit(*text) || ((*text == '.' || *text == ',') && is_digit(text[1])); text++) {
        if (is_digit(*text))
            value = scale ? value + (*text - '0') * (scale /= 10) : value * 10 + (*text - '0');
        else if (*text == '.' || strspn(text + 1, DIGITS) != 3)
            scale = 1;
    }
    const char *prefix = *text ? strchr("KMGTPE", toupper((unsigned char)*text)) : NULL;
    if (prefix && (starts_with(text + 1, "iB") || strchr("B).,", text[1])))
        value *= pow(KIB, (double)(strlen("KMGTPE") - strlen(prefix) + 1));
    return fmin(round(value), 0x1p62);
}

double message_size_after(const char *text, const char *words) {
    return message_size_at(message_past(text, words));
}

double message_size_before(const char *text, const char *words) {
    const char *at = message_find(text, words);
    for (int i = 0; at && i < LONGEST_UNIT && at > text && isalpha((unsigned char)at[-1]); i++)
        at--;
    const char *unit = at;
    while (at && at > text && (is_digit(at[-1]) || at[-1] == '.' || at[-1] == ','))
        at--;
    return at == unit ? NAN : message_size_at(at + strspn(at, ".,"));
}
