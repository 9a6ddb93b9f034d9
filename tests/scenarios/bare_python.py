"""Leaks through the driver alone, so that it runs on any Python with nothing installed."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0


class Sampler:
    def __call__(self):
        yield self.泄漏()  # mark: caller

    def 泄漏(self):
        address = ctypes.c_uint64()
        return cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(4096))  # mark: leak


for _ in range(50):
    assert list(Sampler()()) == [0]
