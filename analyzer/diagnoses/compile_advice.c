#include "analyzer/diagnoses/compile_advice.h"

#include "analyzer/diagnoses/growth.h"
#include "schema/basics.h"

static const struct advice CAUSES[] = {
    [CAUSE_UNKNOWN] =
        {"unknown", "the recording does not say what changes",
         "look at what differs from one call to the next: a shape, a Python value, or "
         "a network made inside the loop"},
    [CAUSE_SHAPE] = {"shape", "a tensor's shape or type keeps changing",
                     "pad or bucket the inputs to a few shapes"},
    [CAUSE_VALUE] = {"value", "a Python value keeps changing", "pass the value as a tensor"},
    [CAUSE_ARGUMENTS] = {"arguments", "its arguments keep changing, in shape or in a Python value",
                         "pad the inputs to a few shapes, and pass changing numbers as tensors"},
    [CAUSE_REBUILT] = {"rebuilt", "it is built anew each time, so the same graph is compiled again",
                       "build the function or network once, before the loop, and reuse it"},
    [CAUSE_SAME] = {"same", "the same graph is compiled again",
                    "compile it once, before the loop, and keep the result. If you do, look for a "
                    "cache that is cleared, or a static argument that changes"},
};

#define IN_SOURCE "a value written into its source keeps changing"
#define AS_ARGUMENT "pass the value as an argument of the kernel, and build the kernel once"
#define CAPTURE_ONCE \
    "capture it once and replay it, copying each step's data into the same inputs; or refresh it " \
    "with cudaGraphExecUpdate"

// Where an engine has better words. NULL keeps the general ones.
static const struct {
    enum engine engine;
    enum cause cause;
    const char *words;
    const char *fix;
} SPECIFICS[] = {
    {ENGINE_CUDA_GRAPH, CAUSE_SAME, "the same kernels are captured again", CAPTURE_ONCE},
    {ENGINE_CUDA_GRAPH, CAUSE_UNKNOWN, "a new one is instantiated each time", CAPTURE_ONCE},
    {ENGINE_CUDA_GRAPH, CAUSE_SHAPE, "its kernels differ from one capture to the next",
     "pad the inputs to a few sizes, and keep one graph for each"},
    {ENGINE_MODULE, CAUSE_UNKNOWN, "it is unloaded and loaded again", "load it once, and keep it"},
    {ENGINE_JIT, CAUSE_VALUE, IN_SOURCE, AS_ARGUMENT},
    {ENGINE_NVRTC, CAUSE_VALUE, IN_SOURCE, AS_ARGUMENT},
    {ENGINE_CUPY, CAUSE_VALUE, IN_SOURCE, AS_ARGUMENT},
    {ENGINE_TORCH, CAUSE_SHAPE, NULL,
     "pad the inputs to a few shapes, or use torch.compile(dynamic=True) or "
     "torch._dynamo.mark_dynamic"},
    {ENGINE_TRITON, CAUSE_VALUE, "a tl.constexpr argument keeps changing",
     "make it an ordinary argument, or round it to a power of two"},
    {ENGINE_JAX, CAUSE_VALUE, NULL, "take it out of static_argnums, and out of any array's shape"},
    {ENGINE_JAX, CAUSE_REBUILT, NULL,
     "call jax.jit once, outside the loop, on a function that is defined once: not on a new "
     "lambda, "
     "closure or partial"},
    {ENGINE_MINDSPORE, CAUSE_SHAPE, NULL,
     "pad the inputs to a few shapes, or declare the dimension dynamic with set_inputs"},
    {ENGINE_MINDSPORE, CAUSE_VALUE, NULL,
     "pass the value as a Tensor, or wrap it in mindspore.mutable"},
    {ENGINE_MINDSPORE, CAUSE_REBUILT, NULL,
     "build the cell and its optimizer once, before the loop, and load each round's weights with "
     "load_param_into_net"},
    {ENGINE_PADDLE, CAUSE_SHAPE, NULL,
     "pad the inputs to a few shapes, or give to_static an InputSpec with None for that dimension"},
};

struct advice compile_advice(const struct storm *storm) {
    enum engine engine = storm->chain->key.engine;
    enum cause cause = storm->cause;
    if (engine == ENGINE_CUDA_GRAPH && storm->replay->sites[storm->chain->stack].in_graph_trees)
        return (struct advice){
            "shape", "torch.compile records a CUDA graph for each new shape in this mode",
            "pad the inputs to a few shapes, or compile without mode=\"reduce-overhead\""};
    if (graphs_pile_up(storm))
        return (struct advice){
            "never-destroyed", "a new one is made each time, and none is destroyed",
            CAPTURE_ONCE ". Destroy each graph that you replace, and keep no list "
                         "of them"};
    struct advice advice = CAUSES[cause];
    for (size_t i = 0; i < COUNT_OF(SPECIFICS); i++) {
        if (SPECIFICS[i].engine == engine && SPECIFICS[i].cause == cause) {
            advice.cause = SPECIFICS[i].words ?: advice.cause;
            advice.fix = SPECIFICS[i].fix;
        }
    }
    return advice;
}
