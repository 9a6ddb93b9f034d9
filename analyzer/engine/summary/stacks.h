// What each stack means: whose line it is, and what kind of code it passes through.
#pragma once

#include "schema/trace_reader.h"

// What an inference server sets memory aside for, as it starts.
enum server_pool {
    SERVER_NONE,
    SERVER_WEIGHTS,
    SERVER_KV_CACHE,
    SERVER_GRAPHS,
    SERVER_POOL_LIMIT
};

static const char *const SERVER_POOL_NAMES[] = {"", "weights", "kv_cache", "cuda_graphs"};

struct stack_info {
    // Stacks, ending at the user's innermost line and at the one before that. With none of the
    // user's code in the stack, `own` ends at the best stand-in.
    uint32_t own;
    uint32_t caller;
    bool is_users;
    // Below that line, the innermost in a Python library other than the framework; or 0.
    uint32_t library_line;
    // The frame through which one of NVIDIA's libraries was entered, if it was.
    uint32_t library_entry;
    // The frame that called an optimizer's step, if one is under way.
    uint32_t optimizer_caller;
    // Where code that torch.compile generated is entered, if it is: each compile's is new.
    uint32_t generated_entry;
    // Where the outermost torch.nn.Module is entered, if one is.
    uint32_t module_entry;
    uint16_t depth;
    uint8_t server_pool;
    bool has_python;
    bool in_autograd;      // inside backward() or grad()
    bool in_loading;       // inside Module.to(), or the constructor of one of PyTorch's layers
    bool in_optimizer;     // inside an optimizer's own code, not a closure that it calls
    bool in_recomputation; // Python that the backward pass calls, as checkpointing does
    bool in_checkpoint;    // inside a layer that keeps only its input
    bool in_loss;          // inside one of PyTorch's losses over classes
    bool in_loader;        // inside a library's function that reads or builds a model
    bool in_deepcopy;
    bool makes_buckets;        // its last Python frame is where DDP makes a copy of the gradients
    bool gathers_shards;       // its last Python frame is FSDP's
    bool in_evaluation;        // inside a trainer library's evaluation loop
    bool in_generation;        // inside a library's loop that generates tokens or images
    bool in_compiled_function; // whose graph is an nn.Module too, but no layer
    bool in_graph_trees;       // inside torch.compile's "reduce-overhead" mode
    bool in_framework;         // through PyTorch's native code
    bool in_pool_library;      // through another framework, which takes memory only for its pool
    bool in_nccl;
    bool in_trainer; // Hugging Face's
    bool in_lightning;
    bool in_transformers; // one of its models
    bool in_diffusers;
    bool in_decoder; // a diffusion model's autoencoder
    bool makes_optimizer_state;
    bool gathers_outputs; // of DataParallel's cards, on the first
    // For a stack that is its own `own`: its line is a helper's, and says little without the
    // caller.
    bool has_other_callers;
    bool goes_on_after; // one of the user's Python frames has statements left to run
};

// Lengthens an stb_ds array to one for each stack of the trace.
void stacks_extend(const struct trace *trace, struct stack_info **stacks);
// Sets `has_other_callers`, which depends on them all.
void stacks_find_helpers(const struct trace *trace, struct stack_info *stacks);

bool frame_is_users(const struct frame *frame);
// How many spaces and tabs its source line starts with.
size_t frame_indent(const struct frame *frame);

static inline bool is_framework_library(const struct stack_info *info) {
    return info->library_entry && (info->in_framework || info->in_pool_library);
}

// For the stack that makes a stream. PyTorch makes a fixed set of them, all at once.
static inline bool makes_torch_streams(const struct stack_info *info) {
    return info->in_framework && !info->library_entry;
}

static inline const struct frame *innermost_frame(const struct trace *trace, uint32_t stack) {
    return &trace->frames[trace->stacks[stack].frame];
}

// The stack that both begin with.
uint32_t common_stack(const struct trace *trace, const struct stack_info *stacks, uint32_t a,
                      uint32_t b);
