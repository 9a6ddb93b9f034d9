// cuDNN's recurrent layers, and the dropout state that they use.
#include "simulator/math/cudnn.h"

// From cudnn_adv.h and cudnn_graph.h.
enum {
    CELL_LSTM = 2,
    CELL_GRU = 3,
    DATA_FLOAT = 0,
    DATA_DOUBLE = 1
};

#define DROPOUT_STATE_BYTES (512 * KIB)

struct rnn {
    int type;
    int gates;
    int directions;
    int input;
    int hidden;
    int output; // smaller than `hidden` when there is a projection
    int layers;
};

struct sequences {
    size_t steps;
};

OPAQUE_DESCRIPTOR(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor)
INERT(cudnnSetDropoutDescriptor)
INERT(cudnnRestoreDropoutDescriptor)

int cudnnDropoutGetStatesSize(void *handle, size_t *bytes) {
    *bytes = DROPOUT_STATE_BYTES;
    return STATUS_SUCCESS;
}

DESCRIPTOR(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor, struct rnn)
DESCRIPTOR(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor, struct sequences)

int cudnnSetRNNDescriptor_v8(struct rnn *rnn, int algorithm, int cell, int bias,
                             int is_bidirectional, int input_mode, int type, int precision,
                             int math, int input, int hidden, int projection, int layers) {
    int gates = cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
    *rnn = (struct rnn){type, gates, 1 + is_bidirectional, input, hidden, projection, layers};
    return STATUS_SUCCESS;
}

int cudnnSetRNNDataDescriptor(struct sequences *sequences, int type, int layout, int length,
                              int batch) {
    sequences->steps = (size_t)length * (size_t)batch;
    return STATUS_SUCCESS;
}

static size_t element_bytes(const struct rnn *rnn) {
    return rnn->type == DATA_DOUBLE ? 8 : rnn->type == DATA_FLOAT ? 4 : 2;
}

int cudnnGetRNNTempSpaceSizes(void *handle, const struct rnn *rnn, int is_training,
                              const struct sequences *x, size_t *work_bytes,
                              size_t *reserve_bytes) {
    size_t layer = x->steps * rnn->directions * rnn->gates * rnn->hidden * element_bytes(rnn);
    if (work_bytes)
        *work_bytes = layer;
    if (reserve_bytes)
        *reserve_bytes = is_training ? layer * rnn->layers : 0;
    return STATUS_SUCCESS;
}

// A layer has a matrix per gate for its input, one per gate for its state, then the projection.
static int matrix_count(const struct rnn *rnn) {
    return 2 * rnn->gates + (rnn->output != rnn->hidden);
}

static struct tensor matrix_shape(const struct rnn *rnn, int layer, int index) {
    int input = layer < rnn->directions ? rnn->input : rnn->output * rnn->directions;
    if (index == 2 * rnn->gates)
        return (struct tensor){rnn->type, 3, {1, rnn->output, rnn->hidden}};
    return (struct tensor){
        rnn->type, 3, {1, rnn->hidden, index < rnn->gates ? input : rnn->output}};
}

static size_t matrix_offset(const struct rnn *rnn, int layer, int index) {
    size_t elements = 0;
    for (int i = 0; i < layer * matrix_count(rnn) + index; i++) {
        struct tensor shape = matrix_shape(rnn, i / matrix_count(rnn), i % matrix_count(rnn));
        elements += (size_t)shape.sizes[1] * shape.sizes[2];
    }
    return elements * element_bytes(rnn);
}

// All the biases follow all the matrices.
static size_t bias_offset(const struct rnn *rnn, int layer, int index) {
    return matrix_offset(rnn, rnn->layers * rnn->directions, 0) +
           (size_t)(layer * 2 * rnn->gates + index) * rnn->hidden * element_bytes(rnn);
}

int cudnnGetRNNWeightSpaceSize(void *handle, const struct rnn *rnn, size_t *bytes) {
    *bytes = bias_offset(rnn, rnn->layers * rnn->directions, 0);
    return STATUS_SUCCESS;
}

int cudnnGetRNNWeightParams(void *handle, const struct rnn *rnn, int layer, size_t weight_bytes,
                            char *weights, int index, struct tensor *matrix, void **matrix_address,
                            struct tensor *bias, void **bias_address) {
    if (matrix)
        *matrix = matrix_shape(rnn, layer, index);
    if (matrix_address)
        *matrix_address = weights + matrix_offset(rnn, layer, index);
    if (bias)
        *bias = (struct tensor){rnn->type, 3, {1, rnn->hidden, 1}};
    if (bias_address)
        *bias_address = weights + bias_offset(rnn, layer, index);
    return STATUS_SUCCESS;
}

#define SPACES \
    size_t weight_bytes, void *weights, size_t work_bytes, void *work, size_t reserve_bytes, \
        void *reserve

int cudnnRNNForward(struct handle *handle, void *rnn, int mode, void *lengths, TENSOR(x), TENSOR(y),
                    TENSOR(hx), void *hy, TENSOR(cx), void *cy, SPACES) {
    return RUN("cudnn_rnn_forward", handle, x, y, hx, hy, cx, cy, weights, work, reserve);
}

int cudnnRNNBackwardData_v8(struct handle *handle, void *rnn, void *lengths, TENSOR(y), void *dy,
                            TENSOR(dx), TENSOR(hx), void *dhy, void *dhx, TENSOR(cx), void *dcy,
                            void *dcx, SPACES) {
    return RUN("cudnn_rnn_backward_data", handle, y, dy, dx, hx, dhy, dhx, cx, dcy, dcx, weights,
               work, reserve);
}

int cudnnRNNBackwardWeights_v8(struct handle *handle, void *rnn, int mode, void *lengths, TENSOR(x),
                               TENSOR(hx), TENSOR(y), SPACES) {
    return RUN("cudnn_rnn_backward_weights", handle, x, hx, y, weights, work, reserve);
}
