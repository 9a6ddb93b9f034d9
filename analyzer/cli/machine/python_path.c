#include "analyzer/cli/machine/python_path.h"

#include <errno.h>
#include <stdio.h>

#include "schema/basics.h"

extern const char SITECUSTOMIZE_PY[];

bool python_path_add(const char *folder, struct error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sitecustomize.py", folder);
    FILE *file = fopen(path, "wxe");
    if (file)
        fputs(SITECUSTOMIZE_PY, file);
    if (!file || fclose(file) != 0)
        return fail(error, "cannot write %s: %s. Set TMPDIR", path, strerror(errno));
    // An empty entry would mean the working folder.
    const char *others = getenv("PYTHONPATH") ?: "";
    AUTO_FREE char *list = NULL;
    if (asprintf(&list, "%s%s%s", folder, *others ? ":" : "", others) < 0)
        return fail(error, "out of memory");
    return setenv("PYTHONPATH", list, true) == 0 || fail(error, "out of memory");
}
