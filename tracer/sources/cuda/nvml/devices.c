#include "tracer/sources/cuda/nvml/devices.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "tracer/core/recorder.h"

#define DRIVER(function) typeof(function) *function##_ = dlsym(driver, #function)

static void spell(const CUuuid *uuid, char *text) {
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text += snprintf(text, 3, "%02x", (unsigned char)uuid->bytes[i]);
    }
}

bool devices_describe(uint32_t ordinal, char uuid[DEVICE_UUID_BYTES]) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return false;
    DRIVER(cuDeviceGet);
    DRIVER(cuDeviceGetName);
    DRIVER(cuDeviceTotalMem_v2);
    // The second version gives a MIG instance's own UUID.
    DRIVER(cuDeviceGetUuid_v2);

    CUdevice device;
    char name[256];
    size_t total_bytes;
    CUuuid raw;
    if (!cuDeviceGet_ || !cuDeviceGetName_ || !cuDeviceTotalMem_v2_ || !cuDeviceGetUuid_v2_ ||
        cuDeviceGet_(&device, (int)ordinal) || cuDeviceGetName_(name, sizeof name, device) ||
        cuDeviceTotalMem_v2_(&total_bytes, device) || cuDeviceGetUuid_v2_(&raw, device))
        return false;
    spell(&raw, uuid);
    record_text(MESSAGE_DEVICE, ordinal, total_bytes, name, uuid);
    return true;
}

bool devices_ping(void) {
    static typeof(cuDeviceGetCount) *count_devices;
    void *driver = count_devices ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver)
        count_devices = dlsym(driver, "cuDeviceGetCount");
    return count_devices && count_devices(&(int){0}) == CUDA_SUCCESS;
}
