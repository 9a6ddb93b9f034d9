// Starts the tracer as the driver would, where there is no driver.
// usage: inject TRACER [LIBRARY TO LOAD FIRST]
#include <dlfcn.h>

#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc < 2 || (argc > 2 && !dlopen(argv[2], RTLD_NOW)));
    void *tracer = dlopen(argv[1], RTLD_NOW);
    int (*initialize)(void) = tracer ? dlsym(tracer, "InitializeInjection") : NULL;
    CHECK(!initialize || initialize() != 1 || dlclose(tracer));
    puts("done");
}
