"""Loads the tracer's Python helper as the interpreter starts, then steps out of the way.

It defines nothing, so that it also parses in a Python 2 that the job may call.
"""

import os
import sys

try:
    import ctypes

    if sys.hexversion >= 0x3070000:
        ctypes.PyDLL(os.environ["CUDA_INJECTION64_PATH"]).vramtrace_load_helper()
except Exception:
    # The tracer tries again by itself when CUDA starts.
    pass

_this = sys.modules.pop("sitecustomize")
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
try:
    import sitecustomize  # noqa: F401
except ImportError as _error:
    sys.modules["sitecustomize"] = _this
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
