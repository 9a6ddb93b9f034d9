#include "analyzer/cli/machine/tracer_path.h"

#include <libgen.h>
#include <stdio.h>

#include "schema/basics.h"

bool tracer_find(char path[PATH_MAX], struct error *error) {
    static const char *const PLACES[] = {".", "../lib/vramtrace"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : ".";
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        char guess[PATH_MAX];
        snprintf(guess, sizeof guess, "%s/%s/libtracer.so", folder, PLACES[i]);
        if (realpath(guess, path))
            return true;
    }
    return fail(error, "there is no libtracer.so in %s, or in ../lib/vramtrace from there", folder);
}
