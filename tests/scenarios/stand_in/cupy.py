"""What the helper needs of CuPy, over the driver alone, so that any Python can run it."""

import ctypes
from types import SimpleNamespace

_driver = ctypes.CDLL("libcuda.so.1")
_context = ctypes.c_void_p()
assert _driver.cuInit(0) == 0
assert _driver.cuDevicePrimaryCtxRetain(ctypes.byref(_context), 0) == 0
assert _driver.cuCtxSetCurrent(_context) == 0


class MemoryHook:
    def __enter__(self):
        pass


cuda = SimpleNamespace(
    MemoryHook=MemoryHook, compiler=SimpleNamespace(_compile_module_with_cache=len)
)


class ndarray:
    alive = 0

    def __init__(self):
        self._address = ctypes.c_uint64()
        assert (
            _driver.cuMemAllocAsync(ctypes.byref(self._address), ctypes.c_size_t(4096), None) == 0
        )
        self.data = SimpleNamespace(ptr=self._address.value)
        ndarray.alive += 1

    def __del__(self, free=_driver.cuMemFreeAsync):
        free(self._address, None)
        type(self).alive -= 1
