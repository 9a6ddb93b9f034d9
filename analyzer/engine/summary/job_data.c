#include "analyzer/engine/summary/job_data.h"

#include <ctype.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"

#define LONGEST_WORD 64
// A longer number may be an account's, and not a step's.
#define MOST_DIGITS 7

struct code_word {
    char *key;
    bool value;
};

// The field's own words, which a job's recorded lines may happen to lack.
static const char USUAL_WORDS[] =
    "step iter iteration batch minibatch microbatch timestep epoch forward backward optimizer loss "
    "data load loader loading train training eval evaluation valid validation val test model layer "
    "decode encode prefill generate sample update profiler vramtrace input inputs ids labels "
    "logits "
    "mask attention hidden states params state exp avg sq weight bias grad self args kwargs";

// Letters up to a capital that begins another word; or digits. 0 for anything else.
static size_t word_size(const char *text) {
    size_t size = strspn(text, "0123456789");
    if (size)
        return size;
    while (text[size] & 0x80 ||
           (isalpha((unsigned char)text[size]) && !(size && isupper((unsigned char)text[size]) &&
                                                    islower((unsigned char)text[size - 1]))))
        size++;
    return size;
}

static const char *in_lower_case(const char *word, size_t size, char lower[LONGEST_WORD + 1]) {
    size = MIN(size, LONGEST_WORD);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower((unsigned char)word[i]);
    lower[size] = '\0';
    return lower;
}

static void add_words(struct code_words *words, const char *text) {
    char lower[LONGEST_WORD + 1];
    for (size_t size; *text; text += size ?: 1)
        if ((size = word_size(text)) && !isdigit((unsigned char)*text))
            shput(words->all, in_lower_case(text, size, lower), true);
}

static void find_words(struct code_words *words) {
    struct texts texts = {0};
    sh_new_arena(words->all);
    add_words(words, USUAL_WORDS);
    for (size_t i = 1; words->trace && i < words->trace->frame_count; i++) {
        const struct frame *frame = &words->trace->frames[i];
        add_words(words, frame->function);
        if (!words->leaves_out_source)
            add_words(words, code_without_secrets(frame->source, &texts));
    }
    texts_deinit(&texts);
}

void code_words_deinit(struct code_words *words) {
    shfree(words->all);
}

// Of the first `size` bytes, how many come before the first word that may be data.
static size_t known_size(struct code_words *words, const char *text, size_t size) {
    char lower[LONGEST_WORD + 1];
    if (!words->all)
        find_words(words);
    for (size_t at = 0, word; at < size; at += word ?: 1)
        if ((word = word_size(text + at)) &&
            (isdigit((unsigned char)text[at])
                 ? word > MOST_DIGITS
                 : !shget(words->all, in_lower_case(text + at, word, lower))))
            return at;
    return size;
}

// A stretch of text from `at` on, and what stands for it; or NULL if it stays.
struct piece {
    size_t size;
    const char *replacement;
};

// With its quotes. One that was cut off runs to the end.
static size_t literal_size(const char *at) {
    size_t size = 1;
    while (at[size] && at[size] != *at)
        size += at[size] == '\\' && at[size + 1] ? 2 : 1;
    return size + (at[size] != '\0');
}

static bool is_quote(char character) {
    return character == '\'' || character == '"';
}

// Dynamo calls a variable L['name'] or G['name'].
static struct piece path_piece(struct code_words *words, const char *text, const char *at) {
    if (*at != '[' || !is_quote(at[1]))
        return (struct piece){1, NULL};
    size_t size = 1 + literal_size(at + 1);
    bool is_variable = at > text && strchr("LG", at[-1]) &&
                       (at == text + 1 || !(isalnum((unsigned char)at[-2]) || at[-2] == '_'));
    bool is_known = known_size(words, at, size) == size && !isdigit((unsigned char)at[2]);
    return (struct piece){size, is_variable || is_known ? NULL : "[…"};
}

// "tensor 'x' size mismatch" quotes an expression. Any other quote is around a value.
static struct piece guard_piece(struct code_words *words, const char *text, const char *at,
                                bool *is_in_expression) {
    if (starts_with(at, "  # "))
        return (struct piece){strlen(at), ""};
    if (starts_with(at, "tensor '") || (*is_in_expression && *at == '\'')) {
        *is_in_expression = *at != '\'';
        return (struct piece){*is_in_expression ? strlen("tensor '") : 1, NULL};
    }
    return is_quote(*at) ? (struct piece){literal_size(at), "'…'"} : path_piece(words, text, at);
}

// Each item is "key=value" or a value, and a value is a number, a type or a digest.
static struct piece arguments_piece(struct code_words *words, const char *at) {
    const char *next = strstr(at, SIGNATURE_SEPARATOR);
    size_t item = next ? (size_t)(next - at) + strlen(SIGNATURE_SEPARATOR) : strlen(at);
    const char *equals = memrchr(at, '=', item);
    size_t key = equals ? (size_t)(equals - at) : 0;
    return known_size(words, at, key) < key ? (struct piece){key, "…"} : (struct piece){item, NULL};
}

// Libraries name their ranges after their operators, as in "aten::mm" and "ncclAllReduce".
static struct piece label_piece(struct code_words *words, const char *text, const char *at) {
    size_t first = strcspn(text, " ");
    if (at == text && (starts_with(text, "aten::") || starts_with(text, "autograd::") ||
                       starts_with(text, "c10d::") || starts_with(text, "nccl")))
        return (struct piece){first, NULL};
    size_t known = known_size(words, at, strlen(at));
    return known ? (struct piece){known, NULL} : (struct piece){strlen(at), "…"};
}

const char *without_job_data(struct code_words *words, enum job_text kind, const char *text,
                             struct texts *texts) {
    char *shown = NULL;
    bool is_in_expression = false;
    for (const char *at = text; *at;) {
        struct piece piece = kind == TEXT_PATH    ? path_piece(words, text, at)
                             : kind == TEXT_GUARD ? guard_piece(words, text, at, &is_in_expression)
                             : kind == TEXT_ARGUMENTS ? arguments_piece(words, at)
                                                      : label_piece(words, text, at);
        size_t size = piece.replacement ? strlen(piece.replacement) : piece.size;
        if (size)
            memcpy(arraddnptr(shown, size), piece.replacement ?: at, size);
        at += piece.size;
    }
    const char *result = text_format(texts, "%.*s", (int)arrlen(shown), shown ?: "");
    arrfree(shown);
    return result;
}
