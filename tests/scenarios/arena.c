// Stands in for a library's arena, which takes a segment now and then and gives none back.
#include <cuda.h>

int extend_arena(void);

int extend_arena(void) {
    CUdeviceptr segment;
    return cuMemAlloc(&segment, 16 << 20) == CUDA_SUCCESS;
}
