"""The same as marks.c. With "notebook", it records itself and writes its report's HTML."""

import ctypes
import sys

import vramtrace

BLOCK_BYTES = 8192

if "notebook" in sys.argv:
    vramtrace.record()
cuda = ctypes.CDLL("libcuda.so.1")
context, heap = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(heap), ctypes.c_size_t(2 << 20)) == 0

for step in range(30):
    vramtrace.step()
    address = heap.value + step * BLOCK_BYTES
    for _ in range(3):
        with vramtrace.named_range("microbatch"):
            vramtrace.block_made(address, BLOCK_BYTES // 2)
            vramtrace.block_freed(address)
    vramtrace.block_made(address, BLOCK_BYTES)  # mark: kept
    vramtrace.compiled("fused", f"float32[{step}]", 0.001)  # mark: compiled
print("done")

if "notebook" in sys.argv:
    report = vramtrace.report()
    print(report, report.as_dict()["verdict"])
    with open("cell.html", "w", encoding="utf-8") as cell:
        cell.write(f'<meta charset="utf-8">{report._repr_html_()}')
