"""usage: jax_cases.py shapes|values|rebuilt|constants|buckets"""

import sys

import jax
import numpy as np


def power(x, exponent):
    return x**exponent


compiled = jax.jit(power, static_argnums=1)
case = sys.argv[1]
functions = []
for step in range(50000 if case == "buckets" else 20):
    if case == "shapes":
        compiled(np.ones(1 + step, np.float32), 2)  # mark: shapes
    elif case == "values":
        compiled(np.ones(8, np.float32), 2 + step)  # mark: values
    elif case == "rebuilt":
        jax.jit(lambda x: x + 1)(np.ones(8, np.float32))  # mark: rebuilt
    elif case == "constants":
        table = np.arange(step, step + (1 << 18), dtype=np.float32)
        functions.append(jax.jit(lambda x, table=table: x + table))
        functions[-1](np.float32(1))  # mark: constants
    else:
        compiled(np.ones(8 << step % 6, np.float32), 2)
    if step % 100 == 0:
        print("step", step, flush=True)
