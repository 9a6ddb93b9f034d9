#include "analyzer/cli/machine/python_path.h"

#include <errno.h>
#include <ftw.h>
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

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

// Python leaves its __pycache__ there.
void python_path_remove(const char *folder) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
