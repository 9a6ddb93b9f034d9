"""Allocates from each line of a generated file. usage: long_source.py MODE LINES"""

import ctypes
import functools
import sys
from pathlib import Path
from typing import Any

STEPS = 10

mode, lines = sys.argv[1], int(sys.argv[2])
cuda = ctypes.CDLL("libcuda.so.1")
context, address = ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)

length = lines if mode == "one_function" else 100
body = ("    allocate()\n" if mode == "leaks" else "    allocate(); free()\n") * length
names = [f"part{number}" for number in range(lines // length)]
source = Path("generated.py").resolve()
source.write_text("".join(f"def {name}():\n{body}" for name in names))
scope: dict[str, Any] = {
    "allocate": functools.partial(cuda.cuMemAlloc_v2, ctypes.byref(address), 512),
    "free": functools.partial(cuda.cuMemFree_v2, address),
}
exec(compile(source.read_text(), source, "exec"), scope)
for _ in range(STEPS):
    scope["allocate"]()
    for name in names:
        scope[name]()
