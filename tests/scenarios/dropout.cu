// A LeNet-like job on a framework that keeps an operator for each call that it cannot reuse.
//   dynamic  each dropout call makes a new random generator, and keeps it
//   static   the generators are reused, but one argmax outside the graph keeps its output
//   fixed    both are made once
// usage: dropout MODE [STEPS]
#include <curand.h>
#include <string.h>

#include "check.h"

constexpr int BATCH = 128;
constexpr int WIDTH = 32768;

struct Tensor {
    int rows;
    int columns;
    float *values;
};

__global__ void dense(Tensor out, Tensor in) {
    out.values[threadIdx.x] = in.values[threadIdx.x] * 0.5F;
}

__global__ void apply_mask(float *values, const float *mask) {
    values[threadIdx.x] *= mask[threadIdx.x] > 0.5F;
}

__global__ void argmax(int *labels, Tensor scores) {
    labels[threadIdx.x] = scores.values[threadIdx.x] > 0;
}

static Tensor make_tensor() {
    Tensor tensor = {BATCH, WIDTH, nullptr};
    CHECK(cudaMalloc(&tensor.values, sizeof(float) * BATCH * WIDTH));
    return tensor;
}

static void dropout(Tensor tensor, curandGenerator_t *generator, bool reuses) {
    if (!reuses || !*generator)
        CHECK(curandCreateGenerator(generator, CURAND_RNG_PSEUDO_DEFAULT));
    Tensor mask = make_tensor();
    CHECK(curandGenerateUniform(*generator, mask.values, BATCH)); // mark: generator
    apply_mask<<<1, BATCH>>>(tensor.values, mask.values);
    CHECK(cudaFree(mask.values));
}

static void predict(Tensor scores, int **labels, bool reuses) {
    if (!reuses || !*labels)
        CHECK(cudaMalloc(labels, sizeof(int) * BATCH)); // mark: argmax
    argmax<<<1, BATCH>>>(*labels, scores);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "dynamic";
    long steps = argc > 2 ? strtol(argv[2], nullptr, 10) : 200;
    bool reuses_generators = strcmp(mode, "dynamic") != 0;
    Tensor layers[4] = {make_tensor(), make_tensor(), make_tensor(), make_tensor()};
    curandGenerator_t generators[2] = {};
    int *labels = nullptr;
    for (long step = 0; step < steps; step++) {
        dense<<<1, BATCH>>>(layers[1], layers[0]);
        dropout(layers[1], &generators[0], reuses_generators); // mark: first_call
        dense<<<1, BATCH>>>(layers[2], layers[1]);
        dropout(layers[2], &generators[1], reuses_generators); // mark: second_call
        dense<<<1, BATCH>>>(layers[3], layers[2]);
        predict(layers[3], &labels, strcmp(mode, "static") != 0);
    }
    CHECK(cudaDeviceSynchronize());
    for (Tensor layer : layers)
        CHECK(cudaFree(layer.values));
}
