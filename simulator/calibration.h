// A card's properties and hidden sizes, as tools/gpu-check measures them. The file has a line for
// each: a key and its values. docs/simgpu.md lists the keys.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CALIBRATION_ATTRIBUTES 256
#define CALIBRATION_CONVOLUTIONS 256

// X(key, the size with no file). Those are made up, but for NCCL's, which were measured on A100s
// and H100s with NVLink: github.com/NVIDIA/nccl/issues/964 and 1685.
#define CALIBRATED_SIZES(X) \
    X(total_bytes, 16ULL << 30) \
    X(driver_bytes, 64 << 20) /* that it keeps of every device, outside any process */ \
    X(context_bytes, 128 << 20) \
    X(stream_bytes, 64 << 10) \
    X(module_bytes, 64 << 10) /* the least, and the unit */ \
    X(graph_node_bytes, 8 << 10) \
    X(cublas_handle_bytes, (10 << 20) + (129 << 10)) /* with its blocks */ \
    X(cudnn_handle_bytes, 8 << 20) \
    X(multicast_bytes, 0)    /* the recommended granularity; 0 where there is no NVSwitch */ \
    X(nccl_library_bytes, 0) /* with the first communicator only */ \
    X(nccl_communicator_bytes, 688 << 20) \
    X(nccl_peer_bytes, 480 << 20) /* for each rank that is sent to directly */

enum convolution_pass {
    PASS_FORWARD,
    PASS_BACKWARD_FILTER,
    PASS_BACKWARD_DATA
};

// A layer is known by the size of its input, weight and output together.
struct convolution {
    enum convolution_pass pass;
    uint64_t tensor_bytes;
    uint64_t workspace_bytes;
};

struct calibration {
    char name[128];
    char alias[128];
#define X(key, otherwise) uint64_t key;
    CALIBRATED_SIZES(X)
#undef X
    bool has_attribute[CALIBRATION_ATTRIBUTES];
    int attributes[CALIBRATION_ATTRIBUTES];
    size_t convolution_count;
    struct convolution convolutions[CALIBRATION_CONVOLUTIONS];
};

// With no path, gives the defaults. Otherwise false, with the cause, if the file cannot be used.
bool calibration_read(struct calibration *calibration, const char *path, char *cause, size_t size);
