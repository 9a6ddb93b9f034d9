#include "analyzer/input/log/oom_wordings.h"

#include <ctype.h>
#include <math.h>

#include "analyzer/input/log/log_formats.h"
#include "schema/tables.h"

// Beyond its pool, a process has a context and libraries of no more than this.
#define MOST_OVERHEAD_BYTES (3.0 * GIB)

// "1.50 GiB", "3.62GB", "1,024 bytes" or "4096B". Every framework's units are binary.
static double size_at(const char *text) {
    text += strspn(text, " :[");
    if (!isdigit((unsigned char)*text))
        return NAN;
    double value = 0;
    double scale = 0;
    for (; isdigit((unsigned char)*text) ||
           ((*text == '.' || *text == ',') && isdigit((unsigned char)text[1]));
         text++) {
        if (isdigit((unsigned char)*text))
            value = scale ? value + (*text - '0') * (scale /= 10) : value * 10 + (*text - '0');
        else if (*text == '.' || strspn(text + 1, "0123456789") != 3)
            scale = 1;
    }
    text += *text == ' ';
    const char *prefix = *text ? strchr("KMGTPE", toupper((unsigned char)*text)) : NULL;
    if (prefix && (!text[1] || strchr("iB ).,", text[1])))
        value *= pow(KIB, (double)(strlen("KMGTPE") - strlen(prefix) + 1));
    return fmin(round(value), 0x1p62);
}

static double after(const char *text, const char *words) {
    const char *at = strstr(text, words);
    return at ? size_at(at + strlen(words)) : NAN;
}

static double before(const char *text, const char *words) {
    const char *at = strstr(text, words);
    if (!at)
        return NAN;
    while (at > text && isalpha((unsigned char)at[-1]))
        at--;
    at -= at > text && at[-1] == ' ';
    while (at > text && (isdigit((unsigned char)at[-1]) || at[-1] == '.' || at[-1] == ','))
        at--;
    return size_at(at);
}

static double either(double first, double second) {
    return isnan(first) ? second : first;
}

// In a container, the job's own process is listed like any other.
static double own_in_list(const char *text, double reserved) {
    double own = NAN;
    for (const char *at = text; (at = strstr(at, "Process ")); at++) {
        double bytes = after(at, " has ");
        if (bytes >= reserved && bytes <= reserved + MOST_OVERHEAD_BYTES)
            own = fmin(own, bytes);
    }
    return own;
}

// Up to 1.3, "cached" was the free part of the pool. Then "reserved in total" was all of it, and
// since 2.1 "reserved but unallocated" is the free part again.
static void decode_torch(const char *text, struct oom_figures *figures) {
    figures->device = after(text, "GPU ");
    figures->requested =
        either(either(after(text, "Tried to allocate "), after(text, "Requested ")),
               after(text, "Tried to allocate more than "));
    figures->capacity =
        either(either(before(text, " total capacity;"), after(text, "Device limit ")),
               either(after(text, "capacity of "), after(text, "capacty of ")));
    figures->free = either(either(before(text, " is free"), before(text, " free;")),
                           after(text, "(according to CUDA)"));
    figures->allocated =
        either(either(before(text, " already allocated"), before(text, " is allocated by PyTorch")),
               after(text, "Currently allocated "));
    figures->reserved =
        either(before(text, " reserved in total"),
               figures->allocated +
                   either(before(text, " cached)"), before(text, " is reserved by PyTorch")));
    figures->own = either(after(text, "this process has "), own_in_list(text, figures->reserved));
    figures->allowed = before(text, " allowed;");
    figures->private_pools = before(text, " allocated in private pools");
}

// Its "has been allocated" is the card's use, by every process.
static void decode_paddle(const char *text, struct oom_figures *figures) {
    figures->device = after(text, "on GPU ");
    figures->requested = after(text, "Cannot allocate ");
    figures->free =
        either(after(text, "available memory is only "), after(text, "available memory is "));
    figures->capacity = figures->free + before(text, " memory has been allocated");
}

// Its "allocated so far" is all that its pool has taken.
static void decode_cupy(const char *text, struct oom_figures *figures) {
    figures->requested = after(text, "allocating ");
    figures->reserved =
        either(after(text, "allocated so far"), after(text, "(total ") - figures->requested);
    figures->allowed = after(text, "limit set to");
}

static void decode_mindspore(const char *text, struct oom_figures *figures) {
    figures->device = after(text, "Device(id");
    figures->requested = either(either(after(text, "alloc size"), after(text, "Allocate size")),
                                after(text, "required size"));
    figures->free = after(text, "free memory size");
}

static void decode_xla(const char *text, struct oom_figures *figures) {
    figures->device = either(after(text, "(GPU_"), after(text, "GPU:"));
    figures->requested = either(after(text, "(rounded to "), after(text, "trying to allocate "));
}

static const struct wording {
    const char *words;
    const char *framework;
    void (*decode)(const char *text, struct oom_figures *figures);
} WORDINGS[] = {
    {"CUDA out of memory", "PyTorch", decode_torch},
    {"would exceed allowed memory", "PyTorch", decode_torch},
    {"Out of memory error on GPU", "Paddle", decode_paddle},
    {"Out of memory allocating", "CuPy", decode_cupy},
    {"out of memory to allocate", "CuPy", decode_cupy},
    {"isn't enough", "MindSpore", decode_mindspore},
    {"urrent free memory size", "MindSpore", decode_mindspore},
    {"bfc) ran out of memory", "XLA", decode_xla},
    {"Out of memory while trying to allocate", "XLA", decode_xla},
    {"OOM when allocating tensor", "XLA", decode_xla},
    {"CUDA error: out of memory", "CUDA", decode_torch},
    {"cuda runtime error (2) : out of memory", "CUDA", decode_torch},
};

static const struct wording *wording_in(const char *text) {
    for (size_t i = 0; i < COUNT_OF(WORDINGS); i++)
        if (strstr(text, WORDINGS[i].words) && !strstr(text, "host_bfc") &&
            !strstr(text, "cpu_bfc"))
            return &WORDINGS[i];
    return NULL;
}

bool oom_begins_in(const char *line) {
    return (strstr(line, " memory") || strstr(line, "OOM w")) && wording_in(line);
}

bool oom_decode(const char *text, struct oom_figures *figures) {
    const struct wording *wording = wording_in(text);
    if (!wording)
        return false;
    *figures =
        (struct oom_figures){wording->framework, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    const char *start = strstr(text, wording->words);
    // PyTorch's figures follow its first words. What is before them may name another GPU.
    wording->decode(wording->decode == decode_torch ? start : text, figures);
    double *sizes[] = {&figures->capacity, &figures->free, &figures->allocated, &figures->reserved,
                       &figures->own};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        *sizes[i] = *sizes[i] >= 0 && *sizes[i] <= TRACE_MAX_BYTES ? *sizes[i] : NAN;
    return true;
}
