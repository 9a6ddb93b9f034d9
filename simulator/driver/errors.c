#include "simulator/errors.h"
#include "simulator/driver/driver.h"

static const struct {
    CUresult code;
    const char *name;
    const char *message;
} ERRORS[] = {
#define X(driver, runtime, message) {driver, #driver, message},
    SIM_ERRORS(X)
#undef X
};

static CUresult describe(CUresult code, bool as_name, const char **text) {
    *text = NULL;
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++)
        if (ERRORS[i].code == code)
            *text = as_name ? ERRORS[i].name : ERRORS[i].message;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
    return describe(code, true, name);
}

CUresult cuGetErrorString(CUresult code, const char **message) {
    return describe(code, false, message);
}
