#include "simulator/math/convolution.h"

#include <stdio.h>

#include "simulator/math/library.h"

// For indices and counters. It is all that a device of no known kind takes.
#define LEAST_BYTES (256 * KIB)
// F(4x4, 3x3) makes 6 x 6 numbers of each 4 x 4 of a plane, and of each 3 x 3 of a filter.
#define WINOGRAD_TILE 4
#define WINOGRAD_NUMBERS 36

static uint64_t bytes_of(struct operand operand) {
    return operand.elements * operand.element_bytes;
}

static uint64_t plane_of(struct operand operand) {
    return operand.elements / MAX(operand.rows * operand.channels, 1);
}

static bool has_tensor_cores(unsigned element_bytes) {
    return element_bytes == 2 ? sim_compute_capability() >= 70
                              : element_bytes == 4 && sim_compute_capability() >= 80;
}

// It agrees with each such layer in PyTorch Kineto's profile of ResNet-50 on a V100.
static uint64_t winograd_bytes(const struct convolution_call *call) {
    uint64_t height = MAX(call->input.height, 1);
    uint64_t tiles =
        howmany(height, WINOGRAD_TILE) * howmany(plane_of(call->input) / height, WINOGRAD_TILE);
    return WINOGRAD_NUMBERS * call->input.element_bytes *
           (tiles * call->input.rows * (call->input.channels + call->output.channels) +
            call->weight.rows * call->weight.channels);
}

// Tensor cores work with the channels last, so the tensors are transposed for them. The usual
// forward kernel for TF32 writes its output with the channels first by itself.
static uint64_t estimate(const struct convolution_call *call, uint64_t tensor_bytes) {
    bool has_groups = call->weight.channels != call->input.channels;
    bool keeps_size = plane_of(call->input) == plane_of(call->output);
    bool is_depthwise = has_groups && call->weight.channels == 1;
    bool is_matrix_product = keeps_size && plane_of(call->weight) == 1;
    if (is_depthwise || is_matrix_product)
        return 0;
    bool writes_in_place =
        call->pass == PASS_FORWARD && call->input.element_bytes == 4 && !has_groups;
    if (has_tensor_cores(call->input.element_bytes))
        return call->input.is_channels_last
                   ? 0
                   : tensor_bytes - (writes_in_place ? bytes_of(call->output) : 0);
    return plane_of(call->weight) == 9 && keeps_size ? winograd_bytes(call) : 0;
}

uint64_t convolution_workspace(const struct convolution_call *call) {
    const struct calibration *card = &sim_settings()->card;
    uint64_t tensor_bytes = bytes_of(call->input) + bytes_of(call->weight) + bytes_of(call->output);
    for (size_t i = 0; i < card->convolution_count; i++)
        if (card->convolutions[i].pass == call->pass &&
            card->convolutions[i].tensor_bytes == tensor_bytes)
            return card->convolutions[i].workspace_bytes;
    if (!card->has_attribute[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR])
        return LEAST_BYTES;
    static _Atomic uint64_t largest;
    uint64_t bytes = MAX(estimate(call, tensor_bytes), LEAST_BYTES);
    if (bytes > largest) {
        char text[32];
        largest = bytes;
        snprintf(text, sizeof text, "%llu", (unsigned long long)bytes);
        sim_note("convolution", text);
    }
    return bytes;
}
