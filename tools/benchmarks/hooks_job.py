"""usage: hooks_job.py FRAMEWORK COUNT: makes and drops that many small tensors, 20 frames down."""

import importlib
import operator
import sys
import time
from typing import Any

import numpy as np

name, count = sys.argv[1], int(sys.argv[2])
framework: Any = importlib.import_module(name)
ones = np.ones(256, np.float32)
x = {
    "torch": lambda: framework.tensor(ones, device="cuda"),
    "tensorflow": lambda: framework.constant(ones),
    "jax": lambda: framework.device_put(ones),
    "paddle": lambda: framework.to_tensor(ones),
    "megengine": lambda: framework.tensor(ones, device="cpu0"),
    "mindspore": lambda: framework.Tensor(ones),
}[name]()
multiply = framework.ops.mul if name == "mindspore" else operator.mul


def work(depth: int) -> None:
    if depth:
        work(depth - 1)
        return
    for _ in range(count + 1):
        multiply(x, x)


work(18)
time.sleep(0.5)
