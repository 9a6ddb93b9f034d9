// What device memory holds. The device computes nothing, so it reads as zeros, except that a
// recent small upload comes back as it went in until a kernel or a memset touches it.
#include <string.h>

#include "simulator/driver/driver.h"

#define KEPT_UPLOADS 16
#define LARGEST_KEPT_BYTES MIB

static struct upload {
    uint64_t address;
    uint64_t size;
    uint8_t *bytes;
} uploads[KEPT_UPLOADS];

static bool overlaps(const struct upload *upload, uint64_t address, uint64_t size) {
    return upload->address < address + size && address < upload->address + upload->size;
}

static void forget(struct upload *upload) {
    free(upload->bytes);
    *upload = (struct upload){0};
}

void contents_forget(uint64_t address, uint64_t size) {
    for (size_t i = 0; i < KEPT_UPLOADS; i++)
        if (overlaps(&uploads[i], address, size))
            forget(&uploads[i]);
}

void contents_write(uint64_t address, const void *bytes, uint64_t size) {
    static size_t next;
    contents_forget(address, size);
    if (size > LARGEST_KEPT_BYTES)
        return;
    struct upload *upload = &uploads[next++ % KEPT_UPLOADS];
    forget(upload);
    *upload = (struct upload){address, size, memcpy(sim_zeroed(size), bytes, size)};
}

void contents_read(void *bytes, uint64_t address, uint64_t size) {
    memset(bytes, 0, size);
    for (const struct upload *upload = uploads; upload < uploads + KEPT_UPLOADS; upload++) {
        if (!overlaps(upload, address, size))
            continue;
        uint64_t start = MAX(address, upload->address);
        uint64_t end = MIN(address + size, upload->address + upload->size);
        memcpy((uint8_t *)bytes + (start - address), upload->bytes + (start - upload->address),
               end - start);
    }
}
