// cuDNN's handles, tensor descriptors and batch normalization.
#include "simulator/math/cudnn.h"

#include <string.h>

#define HANDLE_HIDDEN_BYTES ((int64_t)sim_settings()->card.cudnn_handle_bytes)

int cudnnCreate(struct handle **handle) {
    if (sim_ensure_context() || sim_charge_hidden(SIM_LIBRARIES, HANDLE_HIDDEN_BYTES))
        return STATUS_ALLOC_FAILED;
    *handle = sim_handle_create(sizeof **handle);
    return STATUS_SUCCESS;
}

int cudnnDestroy(struct handle *handle) {
    sim_charge_hidden(SIM_LIBRARIES, -HANDLE_HIDDEN_BYTES);
    sim_handle_destroy(handle);
    return STATUS_SUCCESS;
}

int cudnnSetStream(struct handle *handle, CUstream stream) {
    handle->stream = stream;
    return STATUS_SUCCESS;
}

int cudnnGetStream(const struct handle *handle, CUstream *stream) {
    *stream = handle->stream;
    return STATUS_SUCCESS;
}

DESCRIPTOR(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, struct tensor)

int cudnnSetTensorNdDescriptor(struct tensor *tensor, int type, int rank, const int *sizes) {
    if (rank < 1 || rank > MAX_DIMENSIONS)
        return STATUS_BAD_PARAM;
    *tensor = (struct tensor){.type = type, .rank = rank};
    memcpy(tensor->sizes, sizes, (size_t)rank * sizeof *sizes);
    return STATUS_SUCCESS;
}

int cudnnSetTensor4dDescriptor(struct tensor *tensor, int format, int type, int n, int c, int h,
                               int w) {
    return cudnnSetTensorNdDescriptor(tensor, type, 4, (int[]){n, c, h, w});
}

int cudnnSetTensorNdDescriptorEx(struct tensor *tensor, int format, int type, int rank,
                                 const int *sizes) {
    return cudnnSetTensorNdDescriptor(tensor, type, rank, sizes);
}

int cudnnGetTensorNdDescriptor(const struct tensor *tensor, int room, int *type, int *rank,
                               int *sizes, int *strides) {
    *type = tensor->type;
    *rank = tensor->rank;
    for (int i = MIN(room, tensor->rank) - 1, stride = 1; i >= 0; stride *= sizes[i--]) {
        sizes[i] = tensor->sizes[i];
        strides[i] = stride;
    }
    return STATUS_SUCCESS;
}

int cudnnAddTensor(struct handle *handle, void *alpha, TENSOR(a), void *beta, TENSOR(c)) {
    return RUN("cudnn_add", handle, a, c);
}

int cudnnOpTensor(struct handle *handle, void *operation, void *alpha_a, TENSOR(a), void *alpha_b,
                  TENSOR(b), void *beta, TENSOR(c)) {
    return RUN("cudnn_op_tensor", handle, a, b, c);
}

OPAQUE_DESCRIPTOR(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor)
INERT(cudnnSetActivationDescriptor)

int cudnnActivationForward(struct handle *handle, void *activation, void *alpha, TENSOR(x),
                           void *beta, TENSOR(y)) {
    return RUN("cudnn_activation", handle, x, y);
}

int cudnnActivationBackward(struct handle *handle, void *activation, void *alpha, TENSOR(y),
                            TENSOR(dy), TENSOR(x), void *beta, TENSOR(dx)) {
    return RUN("cudnn_activation_backward", handle, y, dy, x, dx);
}

OPAQUE_DESCRIPTOR(cudnnCreateSpatialTransformerDescriptor, cudnnDestroySpatialTransformerDescriptor)
INERT(cudnnSetSpatialTransformerNdDescriptor)
INERT(cudnnSpatialTfGridGeneratorForward)
INERT(cudnnSpatialTfGridGeneratorBackward)

int cudnnSpatialTfSamplerForward(struct handle *handle, void *transformer, void *alpha, TENSOR(x),
                                 void *grid, void *beta, TENSOR(y)) {
    return RUN("cudnn_sampler", handle, x, grid, y);
}

int cudnnSpatialTfSamplerBackward(struct handle *handle, void *transformer, void *alpha, TENSOR(x),
                                  void *beta, TENSOR(dx), void *grid_alpha, TENSOR(dy), void *grid,
                                  void *grid_beta, void *d_grid) {
    return RUN("cudnn_sampler_backward", handle, x, dx, dy, grid, d_grid);
}

#define NEEDS_NO_BYTES(name, ...) \
    int name(void *handle, int mode, int operations, __VA_ARGS__, size_t *bytes) { \
        *bytes = 0; \
        return STATUS_SUCCESS; \
    }

NEEDS_NO_BYTES(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void *x, void *z, void *y,
               void *scale, void *activation)
NEEDS_NO_BYTES(cudnnGetBatchNormalizationBackwardExWorkspaceSize, void *x, void *y, void *dy,
               void *dz, void *dx, void *scale, void *activation)
NEEDS_NO_BYTES(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, void *activation, void *x)

int cudnnBatchNormalizationForwardInference(struct handle *handle, int mode, void *alpha,
                                            void *beta, TENSOR(x), TENSOR(y), TENSOR(scale),
                                            void *bias, void *mean, void *variance) {
    return RUN("cudnn_batch_norm_inference", handle, x, y, scale, bias, mean, variance);
}

int cudnnBatchNormalizationForwardTrainingEx(struct handle *handle, int mode, int operations,
                                             void *alpha, void *beta, TENSOR(x), TENSOR(z),
                                             TENSOR(y), TENSOR(scale), void *bias, double factor,
                                             void *mean, void *variance, double epsilon,
                                             void *saved_mean, void *saved_variance) {
    return RUN("cudnn_batch_norm_forward", handle, x, y, scale, bias, mean, variance, saved_mean,
               saved_variance);
}

int cudnnBatchNormalizationBackwardEx(struct handle *handle, int mode, int operations, void *alpha,
                                      void *beta, void *parameter_alpha, void *parameter_beta,
                                      TENSOR(x), TENSOR(y), TENSOR(dy), TENSOR(dz), TENSOR(dx),
                                      TENSOR(scale), void *bias, void *d_scale, void *d_bias,
                                      double epsilon, void *saved_mean, void *saved_variance) {
    return RUN("cudnn_batch_norm_backward", handle, x, dy, dx, scale, d_scale, d_bias, saved_mean,
               saved_variance);
}
