"""A cache gives its pages back while training has the card, and then maps new ones, as vLLM's does.

It prints what the card holds at the end.
"""

import ctypes
import json

import torch

GIB = 1 << 30
driver = ctypes.CDLL("libcuda.so.1")
number = ctypes.c_uint64
# CUmemAllocationProp: pinned, on device 0.
ON_DEVICE = (ctypes.c_int * 8)(1, 0, 1, 0)
segments = {}


def back(address, size):
    pages = number()
    assert not driver.cuMemCreate(ctypes.byref(pages), number(size), ON_DEVICE, number(0))
    assert not driver.cuMemMap(number(address), number(size), number(0), pages, number(0))
    segments[address] = size, pages


@ctypes.CFUNCTYPE(number, number, ctypes.c_int, ctypes.c_void_p)
def take(size, _device, _stream):
    address = number()
    assert not driver.cuMemAddressReserve(ctypes.byref(address), number(size), *[number(0)] * 3)
    back(address.value, size)
    return address.value


def used():
    free, total = torch.cuda.mem_get_info()
    return total - free


take_address, free_address = (ctypes.cast(f, ctypes.c_void_p).value for f in (take, driver.cuInit))
torch.cuda.init()
allocator = torch._C._cuda_customAllocator(take_address, free_address)
pool = torch.cuda.MemPool(allocator)
with torch.cuda.use_mem_pool(pool):
    cache = [torch.empty(2 * GIB, dtype=torch.uint8, device="cuda") for _ in range(5)]
# Its segment stays in the pool, with no block in it.
del cache[0]
for _ in range(6):
    for address, (size, pages) in segments.items():
        assert not driver.cuMemUnmap(number(address), number(size))
        assert not driver.cuMemRelease(pages)
    torch.empty(9 * GIB, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    for address, (size, _) in list(segments.items()):
        back(address, size)
torch.cuda.synchronize()
print(json.dumps({"used": used()}), flush=True)
# PyTorch would give the segments back through a function that this script does not have.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))
