"""MegEngine: each trace, which is recorded on its first call, and its allocator's use."""

from __future__ import annotations

import sys
import weakref
from typing import Any

from _vramtrace import compiles, pools, signatures

_called: weakref.WeakSet[Any] = weakref.WeakSet()


def _describe(*arguments: Any, **named: Any) -> compiles.Compile | None:
    trace, *inputs = arguments
    if trace in _called:
        return None
    _called.add(trace)
    name = signatures.name_of(trace.__wrapped__)
    return compiles.Compile(name, signatures.describe(inputs, named), trace)


def _bytes_in_use(ordinal: int) -> int | None:
    megengine = sys.modules["megengine"]
    # Asking would start a device that some other framework is using.
    if not megengine.get_default_device().startswith(("gpu", "xpu")):
        return None
    device = f"gpu{ordinal}"
    if not megengine.is_cuda_available() or not megengine.get_reserved_memory(device):
        return None
    return int(megengine.get_allocated_memory(device))


def attach(megengine: Any) -> None:
    compiles.watch(megengine.jit.trace, "__call__", "megengine", _describe)
    if hasattr(megengine, "get_allocated_memory"):
        pools.add_gauge("megengine", _bytes_in_use)


ON_IMPORT = {"megengine": attach}
