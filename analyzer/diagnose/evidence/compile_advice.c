#include "analyzer/diagnose/evidence/compile_advice.h"

#include "analyzer/diagnose/growth/growth.h"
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

#define CAPTURE_ONCE \
    "capture it once and replay it, copying each step's data into the same inputs; or refresh it " \
    "with cudaGraphExecUpdate"

// Where CUDA's own have better words. A framework's are in its row.
static const struct {
    enum compile_engine engine;
    enum cause cause;
    const char *words;
    const char *fix;
} SPECIFICS[] = {
    {ENGINE_CUDA_GRAPH, CAUSE_SAME, "the same kernels are captured again", CAPTURE_ONCE},
    {ENGINE_CUDA_GRAPH, CAUSE_UNKNOWN, "a new one is instantiated each time", CAPTURE_ONCE},
    {ENGINE_CUDA_GRAPH, CAUSE_SHAPE, "its kernels differ from one capture to the next",
     "pad the inputs to a few sizes, and keep one graph for each"},
    {ENGINE_MODULE, CAUSE_UNKNOWN, "it is unloaded and loaded again", "load it once, and keep it"},
};

struct advice compile_advice(const struct recompilation *recompilation) {
    enum compile_engine engine = recompilation->compiles->key.engine;
    enum cause cause = recompilation->cause;
    if (engine == ENGINE_CUDA_GRAPH &&
        recompilation->loop->run->stacks[recompilation->compiles->stack].in_graph_trees)
        return (struct advice){
            "shape", "torch.compile records a CUDA graph for each new shape in this mode",
            "pad the inputs to a few shapes, or compile without mode=\"reduce-overhead\""};
    if (graphs_pile_up(recompilation))
        return (struct advice){
            "never-destroyed", "a new one is made each time, and none is destroyed",
            CAPTURE_ONCE ". Destroy each graph that you replace, and keep no list "
                         "of them"};
    struct advice advice = CAUSES[cause];
    const struct framework *framework = framework_of(engine);
    const char *fixes[CAUSE_LIMIT] = {[CAUSE_SHAPE] = framework->shape_fix,
                                      [CAUSE_VALUE] = framework->value_fix,
                                      [CAUSE_REBUILT] = framework->rebuilt_fix};
    advice.fix = fixes[cause] ?: advice.fix;
    if (cause == CAUSE_VALUE && framework->value_cause)
        advice.cause = framework->value_cause;
    for (size_t i = 0; i < COUNT_OF(SPECIFICS); i++) {
        if (SPECIFICS[i].engine == engine && SPECIFICS[i].cause == cause) {
            advice.cause = SPECIFICS[i].words;
            advice.fix = SPECIFICS[i].fix;
        }
    }
    return advice;
}
