#include "analyzer/base/symbol_names.h"

#include "analyzer/base/containers.h"

// The demangler recurses, and real names are far shorter.
#define MAX_MANGLED_BYTES 4096
#define ANONYMOUS "(anonymous namespace)::"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// From libsupc++.
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

// NULL if it is not a C++ symbol.
static char *demangle(const char *symbol) {
    int status;
    char *name = starts_with(symbol, "_Z") && strlen(symbol) <= MAX_MANGLED_BYTES
                     ? __cxa_demangle(symbol, NULL, NULL, &status)
                     : NULL;
    for (char *at; name && (at = strstr(name, ANONYMOUS));)
        memmove(at, at + strlen(ANONYMOUS), strlen(at + strlen(ANONYMOUS)) + 1);
    return name;
}

// Drops the return type, template arguments and parameters.
static const char *qualified_name(struct texts *texts, const char *full) {
    AUTO_FREE char *name = zeroed_array(strlen(full) + 1, 1);
    size_t size = 0;
    int depth = 0;
    for (const char *at = full; *at && (depth || *at != '('); at++) {
        depth += *at == '<';
        if (!depth && *at == ' ')
            size = 0;
        else if (!depth)
            name[size++] = *at;
        depth -= depth && *at == '>';
    }
    return text_format(texts, "%.*s", (int)size, name);
}

const char *function_name(struct texts *texts, const char *symbol) {
    AUTO_FREE char *full = demangle(symbol);
    return full ? qualified_name(texts, full) : symbol;
}

static bool names_an_operation(const char *word) {
    static const char *const WRAPPERS[] = {
        "gpu_",     "AUnaryFunctor",  "BUnaryFunctor", "BinaryFunctor",
        "ReduceOp", "UnaryOpFunctor", "func_wrapper",  "distribution_nullary"};
    static const char *const SIGNS[] = {"Functor", "functor", "_kernel", "Ops", "launch_", "_cuda"};
    for (size_t i = 0; i < COUNT_OF(WRAPPERS); i++)
        if (starts_with(word, WRAPPERS[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strstr(word, SIGNS[i]))
            return true;
    return false;
}

const char *kernel_name(struct texts *texts, const char *symbol) {
    AUTO_FREE char *full = demangle(symbol);
    if (!full)
        return symbol;
    const char *name = qualified_name(texts, full);
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    char *arguments = full + strcspn(full, "<(");
    if (*arguments != '<')
        return name;
    for (char *at = arguments; *at; at++) {
        size_t size = strspn(at, IDENTIFIER);
        const char *word = text_format(texts, "%.*s", (int)size, at);
        if (names_an_operation(word))
            return text_format(texts, "%s<%s>", name, word);
        at += size - (size > 0);
    }
    return name;
}
