#include "tracer/core/writer/inspection_page.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Where the writer shares the job's descriptors, a low number would come to be the job's again.
#define LOWEST_DESCRIPTOR 512

static struct inspection *_Atomic page;

// It is sealed, since a page that had been cut off would crash the job.
void inspection_page_create(const char *path) {
    int file = memfd_create(INSPECTION_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return;
    bool is_sized = ftruncate(file, sizeof *page) == 0 &&
                    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    struct inspection *made =
        is_sized ? mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                 : MAP_FAILED;
    if (made != MAP_FAILED) {
        snprintf(made->path, sizeof made->path, "%s", path);
        page = made;
        fcntl(file, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    }
    close(file);
}

struct inspection *inspection_page(void) {
    return page;
}
