// The workspace that cuDNN asks for a convolution.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "simulator/calibration.h"

struct operand {
    uint64_t elements;
    uint64_t rows;     // the first dimension: the batch, or a weight's filters
    uint64_t channels; // the second
    uint64_t height;   // the third
    unsigned element_bytes;
    bool is_channels_last;
};

struct convolution_call {
    enum convolution_pass pass;
    struct operand input;
    struct operand weight;
    struct operand output;
};

uint64_t convolution_workspace(const struct convolution_call *call);
