"""MindSpore's real GPU pool, under layers that need only cuBLAS. Prints its own figures.

usage: mindspore_pool.py rebuilds|fixed
"""

import json
import sys

import mindspore
import numpy as np
from mindspore import nn

mindspore.set_device("GPU")
mindspore.set_context(mode=mindspore.GRAPH_MODE)
batch = mindspore.Tensor(np.zeros((64, 1024), np.float32))
networks = []
for _ in range(30):
    if sys.argv[1] == "rebuilds" or not networks:
        networks.append(nn.Dense(1024, 1024, has_bias=False))
    networks[-1](batch).asnumpy()  # mark: call
figures = {
    "peak_allocated": mindspore.runtime.max_memory_allocated(),
    "peak_reserved": mindspore.runtime.max_memory_reserved(),
}
print(json.dumps(figures))
