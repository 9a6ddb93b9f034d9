// The frameworks, a row for each. Their order is part of the file format: add at the end.
//
// The tracer's side of a row is tracer/sources/frameworks/for_KEY.py, which hooks Python functions,
// or for_KEY.c, which hooks native ones. The build finds either by the key.
#pragma once

#include <stdbool.h>

struct framework {
    const char *key;     // in JSON
    const char *title;   // what a sentence calls its compiler
    const char *name;    // what a sentence calls the framework, if not the same
    const char *package; // the folder of its Python code, whose lines are never the user's
    // The starts of the names of its libraries that take memory from the driver only for its pool.
    const char *pool_libraries[3];
    bool compiles_graphs;
    bool numbers_its_kernels;  // so the digits in a name say nothing
    bool keeps_graphs_in_pool; // each takes memory there when it first runs
    // The fix for recompilation by each cause, and what the changing value is. NULL for the
    // general words.
    const char *shape_fix;
    const char *value_cause;
    const char *value_fix;
    const char *rebuilt_fix;
    const char *kept_value; // how to keep a tensor's value, and none of the device's memory
    const char *limit_fix;  // for a pool that stops short of the card's size
};

#define VALUE_IN_SOURCE \
    .numbers_its_kernels = true, .value_cause = "a value written into its source keeps changing", \
    .value_fix = "pass the value as an argument of the kernel, and build the kernel once"

// X(NAME, key, members...)
// clang-format off
#define FRAMEWORKS(X) \
    X(TORCH, torch, .title = "torch.compile", .name = "PyTorch", \
      .package = "/torch/", .compiles_graphs = true, \
      .shape_fix = "pad the inputs to a few shapes, or use torch.compile(dynamic=True) or " \
                   "torch._dynamo.mark_dynamic") \
    X(TRITON, triton, .title = "Triton", .package = "/triton/", \
      .value_cause = "a tl.constexpr argument keeps changing", \
      .value_fix = "make it an ordinary argument, or round it to a power of two") \
    X(JAX, jax, .title = "JAX", .package = "/jax/", .compiles_graphs = true, \
      .pool_libraries = {"xla_cuda_plugin", "xla_extension"}, \
      .kept_value = "jax.device_get(value)", \
      .limit_fix = "JAX takes 75% of the card unless XLA_PYTHON_CLIENT_MEM_FRACTION says more", \
      .value_fix = "take it out of static_argnums, and out of any array's shape", \
      .rebuilt_fix = "call jax.jit once, outside the loop, on a function that is defined once: " \
                     "not on a new lambda, closure or partial") \
    X(MINDSPORE, mindspore, .title = "MindSpore", .package = "/mindspore/", \
      .pool_libraries = {"libmindspore"}, .compiles_graphs = true, .keeps_graphs_in_pool = true, \
      .kept_value = "value.asnumpy().copy()", \
      .shape_fix = "pad the inputs to a few shapes, or declare the dimension dynamic with " \
                   "set_inputs", \
      .value_fix = "pass the value as a Tensor, or wrap it in mindspore.mutable", \
      .rebuilt_fix = "build the cell and its optimizer once, before the loop, and load each " \
                     "round's weights with load_param_into_net") \
    X(PADDLE, paddle, .title = "Paddle", .package = "/paddle/", .compiles_graphs = true, \
      .pool_libraries = {"libphi", "libpaddle"}, .keeps_graphs_in_pool = true, \
      .kept_value = "value.item() or value.numpy()", \
      .shape_fix = "pad the inputs to a few shapes, or give to_static an InputSpec with None " \
                   "for that dimension") \
    X(MEGENGINE, megengine, .title = "MegEngine", .package = "/megengine/", \
      .pool_libraries = {"libmegengine"}, .compiles_graphs = true, .keeps_graphs_in_pool = true, \
      .kept_value = "value.item() or value.numpy()") \
    X(CUPY, cupy, .title = "CuPy", .package = "/cupy/", .kept_value = "value.get()", \
      VALUE_IN_SOURCE) \
    X(CUSTOM, custom, .title = "the job's own compiler", .compiles_graphs = true) \
    X(RMM, rmm, .title = "RMM") \
    X(TENSORFLOW, tensorflow, .title = "tf.function", .name = "TensorFlow", \
      .package = "/tensorflow/", .pool_libraries = {"libtensorflow"}, .compiles_graphs = true, \
      .kept_value = "value.numpy()", \
      .limit_fix = "TensorFlow keeps to what it took at the start, or to the device's memory_limit", \
      .shape_fix = "pad the inputs to a few shapes, or give tf.function reduce_retracing=True " \
                   "or an input_signature with None for that dimension", \
      .value_fix = "pass the value as a tensor: tf.constant(value)", \
      .rebuilt_fix = "call tf.function, and build the model, once before the loop") \
    X(ONNXRUNTIME, onnxruntime, .title = "ONNX Runtime", .package = "/onnxruntime/", \
      .pool_libraries = {"libonnxruntime"}) \
    X(KERAS, keras, .title = "Keras", .package = "/keras/")
// clang-format on
