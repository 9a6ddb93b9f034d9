// PyTorch's tensors and autograd nodes, read from their C++ objects. Its Python attributes would
// make objects that stay, run subclasses' code and race with a backward pass on another thread.
//
// An object's class comes from its C++ type information, and each pointer is checked by the class
// that it leads to. So a release with another layout gives less, and never a crash.
#pragma once

#include "tracer/python/scan/objects.h"

// Each is an address, or 0. A tensor is a c10::TensorImpl, and a node a torch::autograd::Node.
struct tensor {
    uint64_t data; // of its storage, if that is on a GPU
    uint64_t gradient;
    uint64_t node; // its grad_fn, or for a view that has none, its base's
};

// Where an instance of torch.Tensor may have its c10::TensorImpl, and how much of that is read.
#define FIRST_TENSOR_OFFSET 16
#define LAST_TENSOR_OFFSET 24
#define TENSOR_WORDS 23

struct tensor_sizes {
    const int64_t *values;
    size_t count;
    uint16_t type; // a c10::ScalarType
};

struct node_visitor {
    void (*on_earlier_node)(void *context, uint64_t node);
    void (*on_saved_tensor)(void *context, uint64_t tensor);
    // An autograd.Function's ctx, or what a hook for saved tensors has packed.
    void (*on_python_object)(void *context, python_object *object);
    void *context;
};

// Once PyTorch is imported, with the class that ctx objects derive from.
void torch_objects_bind(python_object *function_context);
// Forgets the classes that it has met, which take a scan's memory.
void torch_objects_release(void);

// Of an instance of torch.Tensor; 0 while it is being made.
uint64_t tensor_inside(const python_object *object);
struct tensor tensor_read(uint64_t tensor);
// From a tensor's first words, into which it points. None if there are over five.
struct tensor_sizes tensor_sizes_in(const uint64_t words[TENSOR_WORDS]);
// Of its own elements, which for a view may be far less than its storage. 0 if it cannot be read.
uint64_t tensor_bytes(uint64_t tensor);
bool tensor_takes_gradient(const python_object *object);

void node_visit(uint64_t node, const struct node_visitor *visitor);

// A tensor on the host has data only if this function frees it.
void torch_objects_set_pinned_deleter(uint64_t deleter);
