#include "analyzer/cli/machine/own_files.h"

#include <libgen.h>
#include <stdio.h>

#include "schema/basics.h"

bool own_file_find(const char *name, char path[PATH_MAX], struct error *error) {
    static const char *const PLACES[] = {".", "../lib/vramtrace"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : ".";
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        char guess[PATH_MAX];
        snprintf(guess, sizeof guess, "%s/%s/%s", folder, PLACES[i], name);
        if (realpath(guess, path))
            return true;
    }
    return fail(error, "there is no %s in %s, or in ../lib/vramtrace from there", name, folder);
}
