#include "analyzer/replay/sites.h"

#include <ctype.h>

#include "analyzer/support/containers.h"
#include "analyzer/support/text.h"

#define INDUCTOR_HASH_SIZE 52

#define ANY_OF(test, text, ...) any_of(test, text, (const char *const[]){__VA_ARGS__, NULL})

static bool any_of(bool (*test)(const char *, const char *), const char *text,
                   const char *const *options) {
    while (*options && !test(text, *options))
        options++;
    return *options;
}

static bool contains(const char *text, const char *part) {
    return strstr(text, part);
}

// By the function too, for a library that was linked statically.
static bool is_nvidia_library(const struct frame *frame) {
    static const char *const LIBRARIES[] = {"cublas",   "cudnn",    "cufft",    "curand",
                                            "cusolver", "cusparse", "cutensor", "nccl"};
    const char *file = basename(frame->module);
    for (size_t i = 0; i < COUNT_OF(LIBRARIES) && frame->language == LANGUAGE_NATIVE; i++) {
        if (starts_with(file, "lib") && starts_with(file + 3, LIBRARIES[i]))
            return true;
        if (!frame->line && starts_with(frame->function, LIBRARIES[i]) &&
            isupper((unsigned char)frame->function[strlen(LIBRARIES[i])]))
            return true;
    }
    return false;
}

static bool is_pool_library(const struct frame *frame) {
    return ANY_OF(starts_with, basename(frame->module), "libmindspore", "libphi", "libpaddle",
                  "libmegengine", "xla_cuda_plugin", "xla_extension", "libtensorflow");
}

static bool contains_in_any_case(const char *text, const char *part) {
    return strcasestr(text, part);
}

static bool is_named_like_a_pool(const struct frame *frame) {
    return frame->language == LANGUAGE_NATIVE &&
           ANY_OF(contains_in_any_case, frame->function, "pool", "arena") &&
           !ANY_OF(contains_in_any_case, frame->function, "pooling", "maxpool", "max_pool",
                   "avgpool", "avg_pool", "threadpool", "thread_pool");
}

static bool is_installed(const char *path) {
    return ANY_OF(contains, path, "/site-packages/", "/dist-packages/", "/lib/python3",
                  "/lib64/python3");
}

// Wherever its cache is, Inductor names a file by a hash, and its folder by two letters of that.
static bool is_inductors(const char *path) {
    const char *name = basename(path);
    return name - path >= 3 &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == INDUCTOR_HASH_SIZE &&
           strncmp(name - 3, name + 1, 2) == 0;
}

static bool is_generated(const struct frame *frame) {
    return contains(frame->file, "/torchinductor_") || is_inductors(frame->file) ||
           starts_with(frame->file, "<eval_with_key>");
}

bool frame_is_users(const struct frame *frame) {
    if (frame->language == LANGUAGE_PYTHON)
        return !is_installed(frame->file) && !is_generated(frame) &&
               !ANY_OF(starts_with, frame->file, "<frozen ", HELPER_FILE_PREFIX) &&
               !ends_with(frame->file, "/vramtrace/_marks.py");
    // Templates and inline wrappers are compiled into the user's program, but are not theirs.
    bool is_header =
        ANY_OF(contains, frame->file, "/usr/include/", "/include/c++/", "/cccl/", "/thrust/",
               "/include/cuda", "/include/crt/", "/include/ATen/", "/include/c10/",
               "/include/torch/", "/nvtx3/", "/include/rmm/", "/tmpxft_", "vramtrace.h");
    bool is_runtime =
        ANY_OF(starts_with, frame->function, "_start", "__cuda", "libcudart_static") ||
        (!frame->line && starts_with(frame->function, "cuda"));
    return (*frame->function || frame->line) && !is_header && !is_runtime &&
           !is_nvidia_library(frame) && !is_pool_library(frame) && !is_installed(frame->module) &&
           !ANY_OF(starts_with, frame->module, "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/") &&
           !ANY_OF(starts_with, basename(frame->module), "libcuda", "libtorch", "libc10", "libffi",
                   "libpython", "python", "libstdc++", "libc.so");
}

size_t frame_indent(const struct frame *frame) {
    return strspn(frame->source, " \t");
}

// A function that torch.compile rewrote has lost its lines, and seems to be at its own heading.
static bool is_at_heading(const struct frame *frame) {
    const char *code = frame->source + frame_indent(frame);
    return frame->language == LANGUAGE_PYTHON &&
           (*code == '@' || (starts_with(code, "def ") && ANY_OF(ends_with, code, ":", "(", ",")));
}

// A Python line outranks a native function that has no line.
static bool takes_over(const struct site *site, const struct frame *frame) {
    return frame_is_users(frame) && !site->library_entry &&
           !(site->is_users && is_at_heading(frame)) &&
           (frame->language == LANGUAGE_PYTHON || frame->line || !site->has_python);
}

// For a job whose own code is installed: its innermost line outside the framework.
static bool stands_in(const struct site *site, const struct frame *frame) {
    if (frame->language == LANGUAGE_PYTHON)
        return !site->own ||
               !ANY_OF(contains, frame->file, "/torch/", "/triton/", "/jax/", "/mindspore/",
                       "/paddle/", "/megengine/", "/cupy/", HELPER_FILE_PREFIX);
    return !site->has_python && !site->library_entry;
}

static struct site extend(const struct trace *trace, struct site site, uint32_t stack) {
    const struct frame *frame = innermost_frame(trace, stack);
    bool is_python = frame->language == LANGUAGE_PYTHON;
    site.depth++;
    if (takes_over(&site, frame)) {
        site.generated_entry = 0;
        site.caller = site.is_users ? site.own : 0;
        site.own = stack;
        site.is_users = true;
        site.goes_on_after |= is_python && !frame->is_last_statement;
    } else if (!site.is_users && stands_in(&site, frame)) {
        site.own = stack;
    }
    if (!site.library_entry && is_nvidia_library(frame))
        site.library_entry = trace->stacks[stack].frame;
    // Every torch.optim.Optimizer's step runs inside this wrapper.
    if (!site.optimizer_caller && ends_with(frame->file, "torch/optim/optimizer.py") &&
        strcmp(frame->function, "wrapper") == 0)
        site.optimizer_caller = trace->stacks[site.own ?: stack].frame;
    if (!site.generated_entry && is_generated(frame))
        site.generated_entry = trace->stacks[stack].parent;
    site.has_python |= is_python;
    site.in_autograd |= ends_with(frame->file, "torch/autograd/__init__.py");
    bool is_modules = ends_with(frame->file, "torch/nn/modules/module.py");
    site.in_compiled_function |=
        !site.module_entry &&
        (site.generated_entry || ends_with(frame->file, "torch/fx/graph_module.py"));
    if (is_modules && !site.module_entry)
        site.module_entry = stack;
    site.in_loading |=
        contains(frame->file, "torch/nn/modules/") &&
        (strcmp(frame->function, "_apply") == 0 || strcmp(frame->function, "__init__") == 0);
    if (is_python)
        site.in_optimizer = contains(frame->file, "torch/optim/") ||
                            (site.in_optimizer && contains(frame->file, "torch/") && !is_modules);
    site.in_graph_trees |= ends_with(frame->file, "torch/_inductor/cudagraph_trees.py");
    site.in_framework |= starts_with(basename(frame->module), "libtorch");
    site.in_pool_library |= is_pool_library(frame);
    site.in_pool |= site.in_pool_library || is_named_like_a_pool(frame);
    return site;
}

static void find_helpers(const struct trace *trace, struct site *sites) {
    enum {
        SEVERAL = UINT32_MAX
    };
    // By frame: the frame that calls it, plus 1.
    AUTO_FREE uint32_t *callers = zeroed_array(trace->frame_count, sizeof *callers);
    for (uint32_t stack = 1; stack < trace->stack_count; stack++) {
        uint32_t *known = &callers[trace->stacks[stack].frame];
        uint32_t caller = trace->stacks[sites[stack].caller].frame + 1;
        if (sites[stack].own == stack)
            *known = !*known || *known == caller ? caller : SEVERAL;
    }
    for (uint32_t stack = 1; stack < trace->stack_count; stack++)
        sites[stack].has_other_callers = callers[trace->stacks[stack].frame] == SEVERAL;
}

struct site *sites_create(const struct trace *trace) {
    struct site *sites = zeroed_array(trace->stack_count, sizeof *sites);
    for (uint32_t stack = 1; stack < trace->stack_count; stack++)
        sites[stack] = extend(trace, sites[trace->stacks[stack].parent], stack);
    find_helpers(trace, sites);
    return sites;
}

uint32_t common_stack(const struct trace *trace, const struct site *sites, uint32_t a, uint32_t b) {
    while (a != b) {
        if (sites[a].depth >= sites[b].depth)
            a = trace->stacks[a].parent;
        else
            b = trace->stacks[b].parent;
    }
    return a;
}
