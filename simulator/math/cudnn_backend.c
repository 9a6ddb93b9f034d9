// cuDNN's graph API, which runs convolutions. Its heuristics offer one engine for everything.
#include <string.h>

#include "simulator/math/convolution.h"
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
    CONFIG_SHARED_MEMORY = 304,
    PLAN_ENGINE_CONFIG = 401,
    PLAN_WORKSPACE_SIZE = 402,
    FORWARD_W = 703,
    FORWARD_X = 704,
    FORWARD_Y = 705,
    BACKWARD_DATA_W = 709,
    BACKWARD_DATA_DX = 710,
    BACKWARD_DATA_DY = 711,
    BACKWARD_FILTER_DW = 715,
    BACKWARD_FILTER_X = 716,
    BACKWARD_FILTER_DY = 717,
    GRAPH_ENGINE_COUNT = 802,
    TENSOR_DATA_TYPE = 901,
    TENSOR_DIMENSIONS = 902,
    TENSOR_STRIDES = 903,
    PACK_POINTERS = 1001,
    PACK_WORKSPACE = 1003,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX = 1301,
};

struct descriptor {
    // Passed on from an operation to its graph, engine and plan.
    struct operation {
        const char *kernel;
        struct convolution_call call;
    } operation;
    struct operand tensor;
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
        (*descriptor)->operation =
            (struct operation){KERNELS[type], {.pass = type - CONVOLUTION_FORWARD}};
    return STATUS_SUCCESS;
}

int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    free(descriptor);
    return STATUS_SUCCESS;
}

INERT(cudnnBackendFinalize)

static void take_in(struct descriptor *descriptor, int name, const struct descriptor *part) {
    struct convolution_call *call = &descriptor->operation.call;
    if (name == FORWARD_X || name == BACKWARD_DATA_DX || name == BACKWARD_FILTER_X)
        call->input = part->tensor;
    else if (name == FORWARD_W || name == BACKWARD_DATA_W || name == BACKWARD_FILTER_DW)
        call->weight = part->tensor;
    else if (name == FORWARD_Y || name == BACKWARD_DATA_DY || name == BACKWARD_FILTER_DY)
        call->output = part->tensor;
    else if (!descriptor->operation.kernel && part->operation.kernel)
        descriptor->operation = part->operation;
}

static void describe_tensor(struct operand *tensor, int name, int64_t count, const void *values) {
    const uint64_t *numbers = values;
    if (name == TENSOR_DATA_TYPE) {
        int type = *(const int *)values;
        tensor->element_bytes = type == DATA_HALF || type == DATA_BFLOAT16 ? 2
                                : type == DATA_DOUBLE                      ? 8
                                                                           : 4;
    } else if (name == TENSOR_DIMENSIONS && count >= 3) {
        tensor->rows = numbers[0];
        tensor->channels = numbers[1];
        tensor->height = numbers[2];
        tensor->elements = 1;
        for (int64_t i = 0; i < count; i++)
            tensor->elements *= numbers[i];
    } else if (name == TENSOR_STRIDES && count >= 3) {
        tensor->is_channels_last = numbers[1] == 1;
    }
}

static int64_t workspace_bytes(const struct operation *operation) {
    return operation->kernel ? (int64_t)convolution_workspace(&operation->call) : 0;
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, int name, int type, int64_t count,
                             void *const *values) {
    for (int64_t i = 0; type == TYPE_DESCRIPTOR && i < count; i++)
        if (values[i])
            take_in(descriptor, name, values[i]);
    describe_tensor(&descriptor->tensor, name, count, values);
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
    if (room > 0 && values && name == CONFIG_SHARED_MEMORY)
        *(int32_t *)values = 0;
    if (room > 0 && values && is_descriptor)
        (*(struct descriptor **)values)->operation = descriptor->operation;
    if (room > 0 && values && is_number)
        *(int64_t *)values =
            is_workspace ? workspace_bytes(&descriptor->operation) : name == GRAPH_ENGINE_COUNT;
    return STATUS_SUCCESS;
}

int cudnnBackendExecute(struct handle *handle, const struct descriptor *plan,
                        const struct descriptor *pack) {
    return library_launch(plan->operation.kernel ?: "cudnn_fused_graph", handle->stream,
                          pack->pointers)
               ? STATUS_EXECUTION_FAILED
               : STATUS_SUCCESS;
}
