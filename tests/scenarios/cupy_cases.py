"""Prints CuPy's own figures as it ends.

usage: cupy_cases.py leaks|fixed|kernels|runs_out
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import cupy

case = sys.argv[1]
pool = cupy.get_default_memory_pool()
history = []
peak = 0


def step(index):
    global peak
    values = cupy.zeros(1000 * (1 + index % 3), "float32")
    result = cupy.zeros(1 << (26 if case == "runs_out" else 16), "float32")  # mark: result
    peak = max(peak, pool.used_bytes())
    if case == "kernels":
        source = f'extern "C" __global__ void fill(float *out) {{ *out = {index}; }}'
        kernels.append(cupy.RawKernel(source, "fill"))
        kernels[-1]((1,), (1,), (values,))  # mark: kernel
    cupy.add(result, result, out=result)
    if case in ("leaks", "runs_out"):
        history.append(result)


kernels = []
with ThreadPoolExecutor(1) as thread:
    thread.submit(step, 0).result()
for index in range(1, 30):
    step(index)
figures = {
    "peak_allocated": peak,
    "final_allocated": pool.used_bytes(),
    "final_reserved": pool.total_bytes(),
}
print(json.dumps(figures))
