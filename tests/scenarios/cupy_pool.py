"""A leak in the real pool of a CuPy that holds the static runtime. Prints the pool's own figures.

That runtime cannot start on the simulated device, so the four calls that the pool makes of it are
put through to the simulated one, in the table from which Cython's modules import them.
"""

import ctypes
import json
from ctypes import PYFUNCTYPE, c_int, c_size_t, c_ssize_t, c_void_p, py_object

from cupy_backends.cuda.api import runtime

simulated = ctypes.CDLL(None)
new_capsule = PYFUNCTYPE(py_object, c_void_p, c_void_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_name = PYFUNCTYPE(c_void_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))


def malloc(size, _):
    address = c_void_p()
    assert simulated.cudaMalloc(ctypes.byref(address), c_size_t(size)) == 0
    return address.value


CALLS = {
    "getDevice": PYFUNCTYPE(c_int, c_int)(lambda _: 0),
    "getDeviceCount": PYFUNCTYPE(c_int, c_int)(lambda _: 1),
    "malloc": PYFUNCTYPE(c_ssize_t, c_size_t, c_int)(malloc),
    "free": PYFUNCTYPE(py_object, c_void_p, c_int)(lambda at, _: simulated.cudaFree(c_void_p(at))),
}
table = runtime.__pyx_capi__
for name, call in CALLS.items():
    table[name] = new_capsule(ctypes.cast(call, c_void_p), capsule_name(table[name]), None)

import cupy  # noqa: E402

pool = cupy.get_default_memory_pool()
history = []
for step in range(200):
    values = cupy.empty(1000 * (1 + step % 3), "float32")
    history.append(cupy.empty(1 << 16, "float32"))  # mark: result
    del values
print(json.dumps({"final_allocated": pool.used_bytes(), "final_reserved": pool.total_bytes()}))
