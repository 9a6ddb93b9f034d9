"""Asks NVML what launchers such as Ray do, before any use of CUDA."""

from ctypes import CDLL, byref, c_int, c_void_p, create_string_buffer

nvml = CDLL("libnvidia-ml.so.1")
device, index, major, minor = c_void_p(), c_int(), c_int(), c_int()
name, rates = create_string_buffer(96), (c_int * 2)(1, 1)
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(device)) == 0
assert nvml.nvmlSystemGetDriverVersion(name, 80) == 0
assert nvml.nvmlDeviceGetName(device, name, 4) != 0
assert nvml.nvmlDeviceGetName(device, name, 96) == 0
assert nvml.nvmlDeviceGetIndex(device, byref(index)) == 0
assert nvml.nvmlDeviceGetCudaComputeCapability(device, byref(major), byref(minor)) == 0
assert nvml.nvmlDeviceGetUtilizationRates(device, rates) == 0
print(index.value, name.value.decode(), major.value, minor.value, rates[0])
