#include "tracer/python/api.h"

#include <dlfcn.h>

struct python_api py;

bool python_api_bind(void) {
    bool is_whole = (py.PyExc_Exception = dlsym(RTLD_DEFAULT, "PyExc_Exception"));
#define X(Result, name, ...) is_whole = is_whole && (py.name = dlsym(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(X)
#undef X
    return is_whole;
}
