// cuFFT. Each plan keeps a table on the device until it is destroyed.
#include <stdatomic.h>

#include "simulator/math/library.h"

enum {
    STATUS_ALLOC_FAILED = 2,
    STATUS_EXEC_FAILED = 6
};

#define MAX_PLANS 65536
#define PLAN_BYTES (256 * KIB)

static struct plan {
    _Atomic bool is_taken;
    CUdeviceptr table;
    CUstream stream;
} plans[MAX_PLANS];

int cufftCreate(int *id) {
    for (*id = 1; *id < MAX_PLANS; ++*id)
        if (!atomic_exchange(&plans[*id].is_taken, true))
            return STATUS_SUCCESS;
    return STATUS_ALLOC_FAILED;
}

int cufftDestroy(int id) {
    cuMemFree(plans[id].table);
    plans[id] = (struct plan){0};
    return STATUS_SUCCESS;
}

static int make_plan(int id) {
    return sim_ensure_context() || cuMemAlloc(&plans[id].table, PLAN_BYTES) ? STATUS_ALLOC_FAILED
                                                                            : STATUS_SUCCESS;
}

int cufftXtMakePlanMany(int id, int rank, void *sizes, void *in_sizes, int64_t in_stride,
                        int64_t in_distance, int in_type, void *out_sizes, int64_t out_stride,
                        int64_t out_distance, int out_type, int64_t batch, size_t *work_bytes) {
    *work_bytes = 0;
    return make_plan(id);
}

int cufftSetStream(int id, CUstream stream) {
    plans[id].stream = stream;
    return STATUS_SUCCESS;
}

INERT(cufftSetAutoAllocation)
INERT(cufftSetWorkArea)

#define PLANS(name) \
    int name(int *id) { \
        return cufftCreate(id) ?: make_plan(*id); \
    }

PLANS(cufftPlan1d)
PLANS(cufftPlan2d)
PLANS(cufftPlan3d)
PLANS(cufftPlanMany)

#define EXECUTES(name) \
    int name(int id, void *in, void *out) { \
        return LAUNCH("regular_fft", plans[id].stream, in, out, (void *)plans[id].table) \
                   ? STATUS_EXEC_FAILED \
                   : STATUS_SUCCESS; \
    }

EXECUTES(cufftXtExec)
EXECUTES(cufftExecC2C)
EXECUTES(cufftExecR2C)
EXECUTES(cufftExecC2R)
