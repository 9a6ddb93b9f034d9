// cuBLAS and cuBLASLt: handles and matrix products.
#include "simulator/math/library.h"

enum {
    STATUS_ALLOC_FAILED = 3,
    STATUS_EXECUTION_FAILED = 13
};

// The blocks that cublasCreate takes in a public Nsight recording from an A100.
static const size_t HANDLE_BLOCK_BYTES[] = {1024, 131072, 8388608};

static int64_t hidden_bytes(void) {
    uint64_t bytes = sim_settings()->card.cublas_handle_bytes;
    for (size_t i = 0; i < COUNT_OF(HANDLE_BLOCK_BYTES); i++)
        bytes -= MIN(bytes, HANDLE_BLOCK_BYTES[i]);
    return (int64_t)bytes;
}

struct handle {
    CUdeviceptr blocks[COUNT_OF(HANDLE_BLOCK_BYTES)];
    CUstream stream;
    void *workspace;
    int math_mode;
    int pointer_mode;
};

int cublasDestroy_v2(struct handle *handle) {
    for (size_t i = 0; i < COUNT_OF(handle->blocks); i++)
        cuMemFree(handle->blocks[i]);
    sim_charge_hidden(SIM_LIBRARIES, -hidden_bytes());
    sim_handle_destroy(handle);
    return STATUS_SUCCESS;
}

int cublasCreate_v2(struct handle **out) {
    if (sim_ensure_context() || sim_charge_hidden(SIM_LIBRARIES, hidden_bytes()))
        return STATUS_ALLOC_FAILED;
    struct handle *handle = *out = sim_handle_create(sizeof *handle);
    for (size_t i = 0; i < COUNT_OF(handle->blocks); i++) {
        if (cuMemAlloc(&handle->blocks[i], HANDLE_BLOCK_BYTES[i]) != CUDA_SUCCESS) {
            cublasDestroy_v2(handle);
            return STATUS_ALLOC_FAILED;
        }
    }
    return STATUS_SUCCESS;
}

#define PROPERTY(setter, getter, member) \
    int setter(struct handle *handle, typeof(handle->member) value) { \
        handle->member = value; \
        return STATUS_SUCCESS; \
    } \
    int getter(const struct handle *handle, typeof(((struct handle *)0)->member) *value) { \
        *value = handle->member; \
        return STATUS_SUCCESS; \
    }

PROPERTY(cublasSetStream_v2, cublasGetStream_v2, stream)
PROPERTY(cublasSetMathMode, cublasGetMathMode, math_mode)
PROPERTY(cublasSetPointerMode_v2, cublasGetPointerMode_v2, pointer_mode)
INERT(cublasSetSmCountTarget)

int cublasSetWorkspace_v2(struct handle *handle, void *workspace) {
    handle->workspace = workspace;
    return STATUS_SUCCESS;
}

#define RUN(kernel, stream, ...) \
    (LAUNCH(kernel, stream, __VA_ARGS__) ? STATUS_EXECUTION_FAILED : STATUS_SUCCESS)

#define GEMM_START struct handle *handle, int op_a, int op_b, int m, int n, int k, const void *alpha

#define TYPED(T) \
    int cublas##T##gemm_v2(GEMM_START, void *a, int lda, void *b, int ldb, void *beta, void *c) { \
        return RUN("cublas_gemm", handle->stream, a, b, c, handle->workspace); \
    } \
    int cublas##T##gemmStridedBatched(GEMM_START, void *a, int lda, int64_t stride_a, void *b, \
                                      int ldb, int64_t stride_b, void *beta, void *c) { \
        return RUN("cublas_gemm_batched", handle->stream, a, b, c, handle->workspace); \
    } \
    int cublas##T##gemv_v2(struct handle *handle, int op, int m, int n, void *alpha, void *a, \
                           int lda, void *x, int step_x, void *beta, void *y) { \
        return RUN("cublas_gemv", handle->stream, a, x, y); \
    } \
    int cublas##T##axpy_v2(struct handle *handle, int n, void *alpha, void *x, int step_x, \
                           void *y) { \
        return RUN("cublas_axpy", handle->stream, x, y); \
    }

TYPED(S)
TYPED(D)
TYPED(C)
TYPED(Z)

int cublasGemmEx(GEMM_START, void *a, int type_a, int lda, void *b, int type_b, int ldb, void *beta,
                 void *c) {
    return cublasSgemm_v2(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c);
}
extern typeof(cublasGemmEx) cublasSgemmEx __attribute__((alias("cublasGemmEx")));

int cublasGemmStridedBatchedEx(GEMM_START, void *a, int type_a, int lda, int64_t stride_a, void *b,
                               int type_b, int ldb, int64_t stride_b, void *beta, void *c) {
    return RUN("cublas_gemm_batched", handle->stream, a, b, c, handle->workspace);
}

int cublasSdot_v2(struct handle *handle, int n, void *x, int step_x, void *y, int step_y,
                  void *result) {
    return RUN("cublas_dot", handle->stream, x, y, result);
}
extern typeof(cublasSdot_v2) cublasDdot_v2 __attribute__((alias("cublasSdot_v2")));

int cublasDotEx(struct handle *handle, int n, void *x, int type_x, int step_x, void *y, int type_y,
                int step_y, void *result) {
    return cublasSdot_v2(handle, n, x, step_x, y, step_y, result);
}

OPAQUE_HANDLE(cublasLtCreate, cublasLtDestroy)
OPAQUE_DESCRIPTOR(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy)
OPAQUE_DESCRIPTOR(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy)
OPAQUE_DESCRIPTOR(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy)
INERT(cublasLtMatmulDescSetAttribute)
INERT(cublasLtMatmulPreferenceSetAttribute)
INERT(cublasLtMatrixLayoutSetAttribute)

struct heuristic_result {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
};

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted,
                                   struct heuristic_result *results, int *count) {
    *results = (struct heuristic_result){.waves = 1};
    *count = 1;
    return STATUS_SUCCESS;
}

int cublasLtMatmul(void *handle, void *operation, void *alpha, void *a, void *layout_a, void *b,
                   void *layout_b, void *beta, void *c, void *layout_c, void *d, void *layout_d,
                   void *algorithm, void *workspace, size_t workspace_bytes, CUstream stream) {
    return RUN("cublaslt_matmul", stream, a, b, c, d, workspace);
}
