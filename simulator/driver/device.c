// What the device says of itself. With no calibration, the figures are an A100's.
#include <stdio.h>

#include "simulator/driver/driver.h"

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]
static const int ATTRIBUTES[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) = 8,
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = 108,
    ATTRIBUTE(WARP_SIZE) = 32,
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = 64,
    ATTRIBUTE(MAX_GRID_DIM_X) = INT32_MAX,
    ATTRIBUTE(MAX_GRID_DIM_Y) = 65535,
    ATTRIBUTE(MAX_GRID_DIM_Z) = 65535,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = 49152,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 65536,
    ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
    ATTRIBUTE(L2_CACHE_SIZE) = 40 << 20,
    ATTRIBUTE(CLOCK_RATE) = 1410000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 1215000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
    ATTRIBUTE(MANAGED_MEMORY) = 1,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
    ATTRIBUTE(CONCURRENT_KERNELS) = 1,
    ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED) = 1,
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
    ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) = 1,
};

// From the table of compute capabilities in NVIDIA's CUDA C++ Programming Guide.
static const struct architecture {
    int capability;
    int threads; // these three of a multiprocessor
    int blocks;
    int shared_kib;
    int block_shared_kib;
} ARCHITECTURES[] = {{70, 2048, 32, 96, 96},    {75, 1024, 16, 64, 64},  {80, 2048, 32, 164, 163},
                     {86, 1536, 16, 100, 99},   {89, 1536, 24, 100, 99}, {90, 2048, 32, 228, 227},
                     {100, 2048, 32, 228, 227}, {120, 1536, 24, 100, 99}};

static int given_attribute(CUdevice_attribute attribute) {
    const struct calibration *card = &sim_settings()->card;
    return attribute < CALIBRATION_ATTRIBUTES && card->has_attribute[attribute]
               ? card->attributes[attribute]
               : ATTRIBUTES[attribute];
}

int sim_compute_capability(void) {
    return 10 * given_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           given_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static int attribute_of_architecture(CUdevice_attribute attribute) {
    const struct architecture *row = ARCHITECTURES;
    while (row + 1 < ARCHITECTURES + COUNT_OF(ARCHITECTURES) &&
           row[1].capability <= sim_compute_capability())
        row++;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return row->threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
        return row->blocks;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return row->shared_kib << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return row->block_shared_kib << 10;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
        return sim_settings()->card.multicast_bytes > 0;
    default:
        return ATTRIBUTES[attribute];
    }
}

#define ON_DEVICE(device, body) UNTRACED(is_device(device) ? (body) : CUDA_ERROR_INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count) {
    return TRACED(cuDeviceGetCount, ANSWER(count, sim_settings()->devices), count);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return ON_DEVICE(ordinal, ANSWER(device, ordinal));
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    if (attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)
        return ON_DEVICE(device, ANSWER(value, sim_settings()->slots[device] + 1));
    const struct calibration *card = &sim_settings()->card;
    if (attribute < CALIBRATION_ATTRIBUTES && card->has_attribute[attribute])
        return ON_DEVICE(device, ANSWER(value, card->attributes[attribute]));
    return ON_DEVICE(device, attribute < CU_DEVICE_ATTRIBUTE_MAX
                                 ? ANSWER(value, attribute_of_architecture(attribute))
                                 : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    return ON_DEVICE(device,
                     (snprintf(name, (size_t)size, "%s", sim_settings()->card.name), CUDA_SUCCESS));
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
    return ON_DEVICE(
        device, (snprintf(id, (size_t)size, "0000:%02x:00.0", sim_settings()->slots[device] + 1),
                 CUDA_SUCCESS));
}

CUuuid sim_slot_uuid(int slot) {
    CUuuid uuid = {"\x9f\xe0simulated-gpu"};
    uuid.bytes[15] = (char)slot;
    return uuid;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    return ON_DEVICE(device, ANSWER(uuid, sim_slot_uuid(sim_settings()->slots[device])));
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    uint64_t capacity = sim_settings()->capacity;
    return ON_DEVICE(device,
                     ANSWER(bytes, capacity - MIN(capacity, sim_settings()->card.driver_bytes)));
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    return ON_DEVICE(device, ANSWER(can, is_device(peer) && peer != device));
}
