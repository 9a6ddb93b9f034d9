#include "analyzer/cli/common/program_name.h"

#include <errno.h>

#include "analyzer/base/containers.h"

#define IN_TEXTS "analyzer"

const char *program_name(void) {
    return strcmp(program_invocation_short_name, IN_TEXTS) == 0 ? IN_TEXTS : "vramtrace";
}

char *with_program_name(const char *text) {
    char *result = zeroed_array(2 * strlen(text) + 1, 1);
    char *out = result;
    for (const char *at = text; *at;) {
        bool is_name = (at == text || at[-1] == ' ') && starts_with(at, IN_TEXTS " ");
        out = is_name ? stpcpy(out, program_name()) : mempcpy(out, at, 1);
        at += is_name ? strlen(IN_TEXTS) : 1;
    }
    return result;
}
