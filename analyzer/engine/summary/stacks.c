#include "analyzer/engine/summary/stacks.h"

#include <ctype.h>
#include <stddef.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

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
    for (enum compile_engine row = 0; row < ENGINE_LIMIT && *frame->module; row++)
        if (any_of(starts_with, basename(frame->module), framework_of(row)->pool_libraries))
            return true;
    // RMM is all in headers, which are compiled into the program.
    return contains(frame->file, "/include/rmm/mr/");
}

static bool is_in_framework(const char *file) {
    for (enum compile_engine row = 0; row < ENGINE_LIMIT; row++)
        if (framework_of(row)->package && contains(file, framework_of(row)->package))
            return true;
    return false;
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
static bool takes_over(const struct stack_info *info, const struct frame *frame) {
    return frame_is_users(frame) && !info->library_entry &&
           !(info->is_users && is_at_heading(frame)) &&
           (frame->language == LANGUAGE_PYTHON || frame->line || !info->has_python);
}

// For a job whose own code is installed: its innermost line outside the framework.
static bool stands_in(const struct stack_info *info, const struct frame *frame) {
    if (frame->language == LANGUAGE_PYTHON)
        return !info->own ||
               !(is_in_framework(frame->file) || contains(frame->file, HELPER_FILE_PREFIX));
    return !info->has_python && !info->library_entry;
}

static bool is_librarys_line(const struct frame *frame) {
    return frame->language == LANGUAGE_PYTHON &&
           ANY_OF(contains, frame->file, "/site-packages/", "/dist-packages/") &&
           !is_in_framework(frame->file) && !ends_with(frame->file, "/vramtrace/_marks.py");
}

static bool is_equal(const char *text, const char *other) {
    return strcmp(text, other) == 0;
}

static enum server_pool server_pool_of(const struct frame *frame) {
    if (!ANY_OF(contains, frame->file, "/vllm/v1/worker/", "/vllm/worker/",
                "/sglang/srt/model_executor/"))
        return SERVER_NONE;
    if (ANY_OF(is_equal, frame->function, "initialize_kv_cache", "extend_kv_cache",
               "_init_cache_engine", "alloc_memory_pool", "post_capture_resize_kv_pool"))
        return SERVER_KV_CACHE;
    if (ANY_OF(is_equal, frame->function, "capture_model", "init_cuda_graphs"))
        return SERVER_GRAPHS;
    return is_equal(frame->function, "load_model") ? SERVER_WEIGHTS : SERVER_NONE;
}

// A Python frame whose file has `file` in its path, and that runs `function` if one is named, sets
// the member. The user's own names say nothing.
#define LASTING(member, ...) \
    { offsetof(struct stack_info, member), true, __VA_ARGS__ }
// The next Python frame clears it again.
#define INNERMOST(member, ...) \
    { offsetof(struct stack_info, member), false, __VA_ARGS__ }

static const struct library_place {
    size_t member;
    bool lasts;
    const char *file;
    const char *function;
} LIBRARY_PLACES[] = {
    LASTING(in_autograd, "torch/autograd/__init__.py", NULL),
    LASTING(in_checkpoint, "torch/utils/checkpoint.py", NULL),
    LASTING(in_loss, "torch/nn/functional.py", "cross_entropy"),
    LASTING(in_loss, "torch/nn/functional.py", "log_softmax"),
    LASTING(in_loss, "torch/nn/functional.py", "kl_div"),
    LASTING(in_loading, "torch/nn/modules/", "_apply"),
    LASTING(in_loading, "torch/nn/modules/", "__init__"),
    LASTING(in_loading, "transformers/core_model_loading.py", NULL),
    LASTING(in_loader, "torch/serialization.py", NULL),
    LASTING(in_loader, "safetensors/torch.py", NULL),
    LASTING(in_loader, "-packages/", "from_pretrained"),
    LASTING(in_loader, "-packages/", "from_config"),
    LASTING(in_loader, "-packages/", "load_state_dict"),
    LASTING(in_loader, "-packages/", "load_weights"),
    LASTING(in_loader, "-packages/", "load_model"),
    LASTING(in_deepcopy, "torch/_tensor.py", "__deepcopy__"),
    LASTING(in_evaluation, "/loops/evaluation_loop.py", NULL),
    LASTING(in_evaluation, "/loops/prediction_loop.py", NULL),
    LASTING(in_evaluation, "transformers/trainer.py", "evaluation_loop"),
    LASTING(in_generation, "transformers/generation/", NULL),
    LASTING(in_generation, "diffusers/pipelines/", NULL),
    LASTING(in_decoder, "diffusers/models/autoencoders/", NULL),
    LASTING(in_graph_trees, "torch/_inductor/cudagraph_trees.py", NULL),
    LASTING(in_trainer, "transformers/trainer.py", NULL),
    LASTING(in_lightning, "lightning/pytorch/trainer/trainer.py", NULL),
    LASTING(in_lightning, "pytorch_lightning/trainer/trainer.py", NULL),
    LASTING(in_transformers, "transformers/model", NULL),
    LASTING(in_diffusers, "/diffusers/", NULL),
    LASTING(makes_optimizer_state, "torch/optim/", "_init_group"),
    LASTING(gathers_outputs, "torch/nn/parallel/data_parallel.py", "gather"),
    INNERMOST(makes_buckets, "torch/nn/parallel/distributed.py", "_ddp_init_helper"),
    INNERMOST(makes_buckets, "torch/nn/parallel/distributed.py", "_pre_forward"),
    INNERMOST(gathers_shards, "torch/distributed/fsdp/", NULL),
};

// What a frame sets is a bit for each of those rows.
static uint64_t places_of(const struct frame *frame) {
    _Static_assert(COUNT_OF(LIBRARY_PLACES) <= 64, "each row has a bit");
    uint64_t places = 0;
    for (size_t i = 0; i < COUNT_OF(LIBRARY_PLACES); i++)
        if ((!LIBRARY_PLACES[i].function ||
             is_equal(frame->function, LIBRARY_PLACES[i].function)) &&
            contains(frame->file, LIBRARY_PLACES[i].file))
            places |= 1ULL << i;
    return places;
}

static void follow_phase(struct stack_info *info, const struct frame *frame) {
    info->server_pool = server_pool_of(frame) ?: info->server_pool;
    info->in_recomputation |=
        !info->has_python &&
        ANY_OF(ends_with, frame->file, "torch/utils/checkpoint.py", "torch/autograd/function.py");
    for (size_t i = 0; i < COUNT_OF(LIBRARY_PLACES); i++)
        *((bool *)info + LIBRARY_PLACES[i].member) &= LIBRARY_PLACES[i].lasts;
    for (uint64_t places = places_of(frame); places;)
        *((bool *)info + LIBRARY_PLACES[take_bit(&places)].member) = true;
    info->in_generation &= !info->in_loader;
}

static struct stack_info extend(const struct trace *trace, struct stack_info info, uint32_t stack) {
    const struct frame *frame = innermost_frame(trace, stack);
    bool is_python = frame->language == LANGUAGE_PYTHON;
    info.depth++;
    if (takes_over(&info, frame)) {
        info.generated_entry = info.library_line = 0;
        info.caller = info.is_users ? info.own : 0;
        info.own = stack;
        info.is_users = true;
        info.goes_on_after |= is_python && !frame->is_last_statement;
    } else if (!info.is_users && stands_in(&info, frame)) {
        info.own = stack;
    } else if (info.is_users && is_librarys_line(frame)) {
        info.library_line = stack;
    }
    if (is_python)
        follow_phase(&info, frame);
    if (!info.library_entry && is_nvidia_library(frame)) {
        info.library_entry = trace->stacks[stack].frame;
        info.in_nccl =
            starts_with(basename(frame->module), "libnccl") || starts_with(frame->function, "nccl");
        // Its buffers are taken on a thread of its own, which has none of the framework's frames.
        info.in_framework |= info.in_nccl && trace_run_value(trace, RUN_PYTHON);
    }
    // Every torch.optim.Optimizer's step runs inside this wrapper.
    if (!info.optimizer_caller && ends_with(frame->file, "torch/optim/optimizer.py") &&
        strcmp(frame->function, "wrapper") == 0)
        info.optimizer_caller = trace->stacks[info.own ?: stack].frame;
    if (!info.generated_entry && is_generated(frame))
        info.generated_entry = trace->stacks[stack].parent;
    info.has_python |= is_python;
    bool is_modules = ends_with(frame->file, "torch/nn/modules/module.py");
    info.in_compiled_function |=
        !info.module_entry &&
        (info.generated_entry || ends_with(frame->file, "torch/fx/graph_module.py"));
    if (is_modules && !info.module_entry)
        info.module_entry = stack;
    if (is_python)
        info.in_optimizer = contains(frame->file, "torch/optim/") ||
                            (info.in_optimizer && contains(frame->file, "torch/") && !is_modules);
    info.in_framework |= starts_with(basename(frame->module), "libtorch");
    info.in_pool_library |= is_pool_library(frame);
    return info;
}

void stacks_find_helpers(const struct trace *trace, struct stack_info *stacks) {
    enum {
        SEVERAL = UINT32_MAX
    };
    // By frame: the frame that calls it, plus 1.
    AUTO_FREE uint32_t *callers = zeroed_array(trace->frame_count, sizeof *callers);
    for (uint32_t stack = 1; stack < trace->stack_count; stack++) {
        uint32_t *known = &callers[trace->stacks[stack].frame];
        uint32_t caller = trace->stacks[stacks[stack].caller].frame + 1;
        if (stacks[stack].own == stack)
            *known = !*known || *known == caller ? caller : SEVERAL;
    }
    for (uint32_t stack = 1; stack < trace->stack_count; stack++)
        stacks[stack].has_other_callers =
            callers[trace->stacks[stack].frame] == SEVERAL ||
            (stacks[stack].caller && innermost_frame(trace, stack)->is_last_statement &&
             innermost_frame(trace, stack)->language == LANGUAGE_PYTHON &&
             strcmp(innermost_frame(trace, stack)->file,
                    innermost_frame(trace, stacks[stack].caller)->file) != 0);
}

void stacks_extend(const struct trace *trace, struct stack_info **stacks) {
    EXTEND(*stacks, 1);
    for (uint32_t stack = (uint32_t)arrlen(*stacks); stack < trace->stack_count; stack++) {
        struct stack_info info = extend(trace, (*stacks)[trace->stacks[stack].parent], stack);
        arrput(*stacks, info);
    }
}

uint32_t common_stack(const struct trace *trace, const struct stack_info *stacks, uint32_t a,
                      uint32_t b) {
    while (a != b) {
        if (stacks[a].depth >= stacks[b].depth)
            a = trace->stacks[a].parent;
        else
            b = trace->stacks[b].parent;
    }
    return a;
}
