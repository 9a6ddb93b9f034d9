"""Importing this makes a PyTorch program wait at exit until its autograd threads are idle.

Such a thread may still hold a Python object when backward() returns, and needs the GIL to drop it.
If the interpreter begins to shut down while it waits for that, PyTorch aborts, traced or not.
"""

import atexit
import contextlib
import time
from pathlib import Path

CALM_LOOKS = 3


def is_autograd_busy():
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            name, _, rest = (task / "stat").read_text().rpartition(") ")
            if "autograd" in name and not rest.startswith("S"):
                return True
    return False


@atexit.register
def wait_for_autograd():
    calm_looks = 0
    while calm_looks < CALM_LOOKS:
        time.sleep(0.01)
        calm_looks = 0 if is_autograd_busy() else calm_looks + 1
