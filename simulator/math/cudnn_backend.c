// cuDNN's graph API, which runs convolutions. Its heuristics offer one engine for everything.
#include <string.h>

#include "simulator/math/cudnn.h"

// From cudnn_graph.h.
enum {
    CONVOLUTION_FORWARD = 10,
    CONVOLUTION_BACKWARD_FILTER = 11,
    CONVOLUTION_BACKWARD_DATA = 12,

    TYPE_DESCRIPTOR = 15,

    DATA_DOUBLE = 1,
    DATA_HALF = 2,
    DATA_BFLOAT16 = 9,

    HEURISTIC_RESULTS = 202,
    CONFIG_ENGINE = 300,
    CONFIG_WORKSPACE_SIZE = 303,
    PLAN_ENGINE_CONFIG = 401,
    PLAN_WORKSPACE_SIZE = 402,
    GRAPH_ENGINE_COUNT = 802,
    TENSOR_DATA_TYPE = 901,
    TENSOR_DIMENSIONS = 902,
    PACK_POINTERS = 1001,
    PACK_WORKSPACE = 1003,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX = 1301,
};

// For a layer that the calibration does not have.
#define WORKSPACE_BYTES (256 * KIB)

struct descriptor {
    // Passed on from an operation to its graph, engine and plan.
    struct operation {
        const char *kernel;
        enum convolution_pass pass;
        uint64_t tensor_bytes;
    } operation;
    uint64_t elements; // of a tensor
    int data_type;
    const void *pointers[LIBRARY_MAX_POINTERS];
};

int cudnnBackendCreateDescriptor(int type, struct descriptor **descriptor) {
    static const char *const KERNELS[] = {
        [CONVOLUTION_FORWARD] = "cudnn_conv_forward",
        [CONVOLUTION_BACKWARD_FILTER] = "cudnn_conv_backward_filter",
        [CONVOLUTION_BACKWARD_DATA] = "cudnn_conv_backward_data",
    };
    *descriptor = sim_zeroed(sizeof **descriptor);
    if ((size_t)type < COUNT_OF(KERNELS) && KERNELS[type])
        (*descriptor)->operation = (struct operation){KERNELS[type], type - CONVOLUTION_FORWARD, 0};
    return STATUS_SUCCESS;
}

int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    free(descriptor);
    return STATUS_SUCCESS;
}

INERT(cudnnBackendFinalize)

static void take_in(struct descriptor *descriptor, const struct descriptor *part) {
    int type = part->data_type;
    descriptor->operation.tensor_bytes +=
        part->elements * (type == DATA_HALF || type == DATA_BFLOAT16 ? 2
                          : type == DATA_DOUBLE                      ? 8
                                                                     : 4);
    if (!descriptor->operation.kernel && part->operation.kernel)
        descriptor->operation = part->operation;
}

static int64_t workspace_bytes(struct operation operation) {
    const struct calibration *card = &sim_settings()->card;
    for (size_t i = 0; i < card->convolution_count; i++)
        if (card->convolutions[i].pass == operation.pass &&
            card->convolutions[i].tensor_bytes == operation.tensor_bytes)
            return (int64_t)card->convolutions[i].workspace_bytes;
    return WORKSPACE_BYTES;
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, int name, int type, int64_t count,
                             void *const *values) {
    for (int64_t i = 0; type == TYPE_DESCRIPTOR && i < count; i++)
        if (values[i])
            take_in(descriptor, values[i]);
    if (name == TENSOR_DATA_TYPE)
        memcpy(&descriptor->data_type, values, sizeof descriptor->data_type);
    for (int64_t i = 0; name == TENSOR_DIMENSIONS && i < count; i++)
        descriptor->elements = (i ? descriptor->elements : 1) * ((const uint64_t *)values)[i];
    if (name == PACK_POINTERS)
        memcpy(descriptor->pointers + 1, values,
               (size_t)MIN(count, LIBRARY_MAX_POINTERS - 1) * sizeof *values);
    if (name == PACK_WORKSPACE)
        descriptor->pointers[0] = *values;
    return STATUS_SUCCESS;
}

// Any attribute not named here is an empty list.
int cudnnBackendGetAttribute(const struct descriptor *descriptor, int name, int type, int64_t room,
                             int64_t *count, void *values) {
    bool is_descriptor = name == HEURISTIC_RESULTS || name == CONFIG_ENGINE ||
                         name == PLAN_ENGINE_CONFIG || name == ENGINE_GRAPH;
    bool is_workspace = name == PLAN_WORKSPACE_SIZE || name == CONFIG_WORKSPACE_SIZE;
    bool is_number = is_workspace || name == GRAPH_ENGINE_COUNT || name == ENGINE_INDEX;
    if (count)
        *count = is_descriptor || is_number;
    if (room > 0 && values && is_descriptor)
        (*(struct descriptor **)values)->operation = descriptor->operation;
    if (room > 0 && values && is_number)
        *(int64_t *)values =
            is_workspace ? workspace_bytes(descriptor->operation) : name == GRAPH_ENGINE_COUNT;
    return STATUS_SUCCESS;
}

int cudnnBackendExecute(struct handle *handle, const struct descriptor *plan,
                        const struct descriptor *pack) {
    return library_launch(plan->operation.kernel ?: "cudnn_fused_graph", handle->stream,
                          pack->pointers)
               ? STATUS_EXECUTION_FAILED
               : STATUS_SUCCESS;
}
