// Questions about a kernel. A cuFunc call rejects a CUkernel handle, and the other way round.
#include <stb/stb_ds.h>

#include "simulator/driver/module.h"

#define ON_FUNCTION(function, body) \
    UNTRACED((function) && !(function)->is_kernel_handle ? (body) : CUDA_ERROR_INVALID_HANDLE)

static CUresult get_argument(CUfunction function, size_t index, size_t *offset, size_t *size) {
    if (index >= arrlenu(function->arguments))
        return CUDA_ERROR_INVALID_VALUE;
    if (size)
        *size = function->arguments[index].size + sim_has_quirk(QUIRK_WRONG_LAYOUTS);
    return ANSWER(offset, function->arguments[index].offset);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    return ON_FUNCTION(function, get_argument(function, index, offset, size));
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size) {
    CUfunction kernel = (CUfunction)handle;
    return UNTRACED(kernel->is_kernel_handle ? get_argument(kernel, index, offset, size)
                                             : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    static const int ATTRIBUTES[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 49152,
    };
    return ON_FUNCTION(function, attribute < CU_FUNC_ATTRIBUTE_MAX
                                     ? ANSWER(value, ATTRIBUTES[attribute])
                                     : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return ON_FUNCTION(function, CUDA_SUCCESS);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    return ON_FUNCTION(function, CUDA_SUCCESS);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    return UNTRACED(ANSWER(blocks, MIN(2048 / MAX(threads, 1), 32)));
}
