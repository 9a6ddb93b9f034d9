"""Notes how far the job's training has come, and stops it."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from typing import Any

from _simgpu.notes import note

# By the second, an optimizer's state has been in memory beside a whole step's activations.
UPDATES_NOTED = 2


def watch_optimizers(module: Any) -> None:
    last_step = int(os.environ.get("SIMGPU_STEPS", 0))
    updates: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
    make = module.Optimizer.__init__

    def made(self: Any, *args: Any, **kwargs: Any) -> None:
        note("optimizer")
        make(self, *args, **kwargs)

    def updated(optimizer: Any, *_: Any) -> None:
        updates[optimizer] = count = updates.get(optimizer, 0) + 1
        if count <= UPDATES_NOTED:
            note("update", count)
        if count == last_step:
            note("stopped", count)
            for stream in sys.stdout, sys.stderr:
                stream.flush()
            threading.Event().wait()

    module.Optimizer.__init__ = made
    module.register_optimizer_step_post_hook(updated)
