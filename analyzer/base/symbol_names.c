#include "analyzer/base/symbol_names.h"

#include <ctype.h>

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
    static const char *const SIGNS[] = {"Functor", "functor", "_kernel",   "Ops",
                                        "launch_", "_cuda",   "KernelImpl"};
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

static const char *in_snake_case(struct texts *texts, const char *name) {
    AUTO_FREE char *snake = zeroed_array(2 * strlen(name) + 1, 1);
    char *end = snake;
    for (const char *at = name; *at; at++) {
        if (at > name && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
            *end++ = '_';
        if (*at != '_' || (end > snake && end[-1] != '_'))
            *end++ = (char)tolower((unsigned char)*at);
    }
    return text_format(texts, "%.*s", (int)(end - snake) - (end > snake && end[-1] == '_'), snake);
}

const char *operator_of_kernel(struct texts *texts, const char *symbol) {
    // The first that is in the symbol counts.
    static const char *const FAMILIES[][2] = {{"multi_tensor_apply", "foreach"},
                                              {"fmha", "attention"},
                                              {"flash", "attention"},
                                              {"sdpa", "attention"},
                                              {"fprop", "convolution"},
                                              {"dgrad", "convolution"},
                                              {"wgrad", "convolution"},
                                              {"convol", "convolution"},
                                              {"gemm", "matmul"},
                                              {"gemv", "matmul"},
                                              {"matmul", "matmul"},
                                              {"nvjet", "matmul"},
                                              {"copy_kernel", "copy"},
                                              {"CatArray", "cat"},
                                              {"cudnn_conv", "convolution"},
                                              {"clamp_scalar", "relu or clamp"},
                                              {"softmax", "softmax"},
                                              {"SoftMax", "softmax"},
                                              {"normal_kernel", "normal"},
                                              {"uniform_kernel", "uniform"}};
    static const char *const DECORATIONS[] = {"CUDAKernelImpl",
                                              "CUDAFunctorOnSelf",
                                              "CUDAFunctorOnOther",
                                              "CUDAFunctor",
                                              "Functor",
                                              "_functor",
                                              "_kernel",
                                              "_cuda",
                                              "_impl",
                                              "vectorized_",
                                              "launch_"};
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (strstr(symbol, FAMILIES[i][0]))
            return FAMILIES[i][1];
    const char *kernel = kernel_name(texts, symbol);
    if (!strstr(symbol, "2at6native"))
        return text_format(texts, "%s", kernel);
    const char *inner = strchr(kernel, '<') ? strchr(kernel, '<') + 1 : kernel;
    char *name = (char *)text_format(texts, "%.*s", (int)strcspn(inner, ">"), inner);
    for (size_t i = 0; i < COUNT_OF(DECORATIONS); i++) {
        char *at = strstr(name, DECORATIONS[i]);
        if (at)
            memmove(at, at + strlen(DECORATIONS[i]), strlen(at + strlen(DECORATIONS[i])) + 1);
    }
    return in_snake_case(texts, name);
}
