"""usage: megengine_cases.py rebuilt|fixed"""

import sys

import megengine
import numpy as np


def double(x):
    return x * 2


megengine.set_default_device("cpu0")
traced = None
for _ in range(20):
    if sys.argv[1] == "rebuilt" or traced is None:
        traced = megengine.jit.trace(double)
    for _ in range(2):
        traced(megengine.tensor(np.ones(8, np.float32))).numpy()  # mark: call
