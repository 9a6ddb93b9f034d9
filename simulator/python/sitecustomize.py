"""Starts the simulator's Python part with the interpreter, then runs any other sitecustomize.

It also parses in a Python 2 that the job may call.
"""

import os
import sys

if sys.hexversion >= 0x3090000:
    import _simgpu

    _simgpu.start()

_this = sys.modules.pop("sitecustomize")
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
try:
    import sitecustomize  # noqa: F401
except ImportError as _error:
    sys.modules["sitecustomize"] = _this
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
