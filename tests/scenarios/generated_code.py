"""Allocates from long generated functions, each of which takes the last one's place in memory.

It prints each allocation's file and line, as Python itself has them.
"""

import ctypes
import functools
import random

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
allocate = functools.partial(cuda.cuMemAlloc_v2, ctypes.byref(ctypes.c_uint64()), 512)

STATEMENTS = [
    "allocate(); note(sys._getframe())",
    "for _ in range(2):\n        allocate(); note(sys._getframe())",
    "try:\n        1 / 0\n    except ArithmeticError:\n        allocate(); note(sys._getframe())",
    "x = [\n        1,\n        len(''),\n    ]",
    "x = " + " + ".join(["len('')"] * 80),
]
choices = random.Random(1)
body = [choices.choice(STATEMENTS) for _ in range(400)]
for number in range(6):
    # The bytecode is the same each time, and the lines are not.
    gaps = ("\n" * choices.choice([1, 1, 2, 3, 300]) for _ in body)
    source = "import sys\ndef run():" + "".join(f"{gap}    {s}" for gap, s in zip(gaps, body))
    scope = {
        "allocate": allocate,
        "note": lambda frame: print(f"{frame.f_code.co_filename},{frame.f_lineno}"),
    }
    exec(compile(source, f"cell{number // 2}.py", "exec"), scope)
    scope.pop("run")()
