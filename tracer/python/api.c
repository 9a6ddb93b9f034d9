#include "tracer/python/api.h"

#include <dlfcn.h>

struct python_api py;

bool python_api_bind(void) {
    bool is_whole = true;
#define X(Type, name, ...) is_whole = is_whole && (py.name = dlsym(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(X)
    PYTHON_VARIABLES(X)
#undef X
    return is_whole;
}
