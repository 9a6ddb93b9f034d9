"""Prints what `analyzer doctor` asks of a Python, a fact a line. It imports no framework."""

import glob
import os
import sys
import sysconfig

FRAMEWORKS = ("torch", "triton", "jax", "mindspore", "paddlepaddle", "megengine", "cupy", "rmm")

has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
is_readable = sys.implementation.name == "cpython" and has_gil
print("python", sys.version.split()[0] + ",", sys.executable)
print("frames", int(is_readable and (3, 9) <= sys.version_info[:2] <= (3, 14)))
for folder in filter(None, sys.path):
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*.dist-info"))):
        name, _, version = os.path.basename(path)[: -len(".dist-info")].partition("-")
        if name.lower().split("_cu")[0].split("_gpu")[0] in FRAMEWORKS:
            print("framework", name, version)
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), "nvidia/*/lib/libcupti.so.*"))):
        print("cupti", path)
