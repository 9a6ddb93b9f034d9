"""JAX: its compiles, which it announces when they are over."""

from __future__ import annotations

import _thread
import sys
from typing import Any

from _vramtrace import arrays, compiles, guest, signatures

STAGE_PREFIX = "/jax/core/compile/"
LAST_STAGE = STAGE_PREFIX + "backend_compile_duration"

_this_thread = _thread._local()


def _locals_of(function: str) -> dict[str, Any]:
    frame = compiles.calling_frame("/jax/_src/", function)
    return dict(frame.f_locals) if frame else {}


def _describe(name: str) -> compiles.Compile:
    """JAX gives only a name, but the call that missed the cache is still on the stack."""
    call = _locals_of("cache_miss")
    function = call.get("fun")
    name = signatures.name_of(function) if function else name
    # An eager operation makes a function for each set of parameters, so those are what changed.
    operation = _locals_of("apply_primitive")
    if operation:
        return compiles.Compile(name, signatures.describe(operation["args"], operation["params"]))
    signature = signatures.describe(call.get("args", ()), call.get("kwargs"))
    return compiles.Compile(name, signature, function)


def _hear(event: str, seconds: float, **details: Any) -> None:
    if not event.startswith(STAGE_PREFIX):
        return
    _this_thread.seconds = getattr(_this_thread, "seconds", 0) + seconds
    if event != LAST_STAGE:
        return
    name = str(details.get("fun_name", ""))
    compile = guest.attempt("the arguments of jax's compiles", lambda: _describe(name))
    compiles.begin("jax")
    compiles.end("jax", compile or compiles.Compile(name), _this_thread.seconds)
    _this_thread.seconds = 0


def attach(jax: Any) -> None:
    jax.monitoring.register_event_duration_secs_listener(_hear)
    arrays.scan_for("jax_array", sys.modules["jax._src.array"].ArrayImpl)


ON_IMPORT = {"jax": attach}
