#include "schema/file_names.h"

#include <stdio.h>
#include <unistd.h>

#include "schema/basics.h"

const char *launcher_rank(void) {
    static const char *const VARIABLES[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *value = getenv(VARIABLES[i]);
        if (value && *value)
            return value;
    }
    return NULL;
}

bool file_name_expand(const char *pattern, char *path, size_t size) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    size_t used = 0;
    path[0] = '\0';
    for (const char *at = pattern; *at && used < size; at++) {
        int code = at[0] == '%' && at[1] && strchr("phr%", at[1]) ? *++at : 0;
        if (code == 'p')
            used += (size_t)snprintf(path + used, size - used, "%d", getpid());
        else if (code == 'h' || code == 'r')
            used += (size_t)snprintf(path + used, size - used, "%s",
                                     code == 'h' ? host : launcher_rank() ?: "0");
        else
            used += (size_t)snprintf(path + used, size - used, "%c", *at);
    }
    return used < size;
}
