"""MegEngine: each trace, which is recorded on its first call."""

from __future__ import annotations

import atexit
import weakref
from typing import Any

from _vramtrace import arrays, compiles, native, signatures

_called: weakref.WeakSet[Any] = weakref.WeakSet()


def _describe(*arguments: Any, **named: Any) -> compiles.Compile | None:
    trace, *inputs = arguments
    if trace in _called:
        return None
    _called.add(trace)
    name = signatures.name_of(trace.__wrapped__)
    return compiles.Compile(name, signatures.describe(inputs, named), trace)


def attach(megengine: Any) -> None:
    compiles.watch(megengine.jit.trace, "__call__", "megengine", _describe)
    # Its own exit handler frees every tensor, before the interpreter starts to shut down.
    atexit.register(native.begin_teardown)
    arrays.scan_for("megengine_array", megengine.Tensor)


ON_IMPORT = {
    "megengine": attach,
    "megengine.core._imperative_rt": lambda _: native.attach_hooks(),
}
