"""Triton: each specialization of a kernel, whether or not its cache on disk has it."""

from __future__ import annotations

import functools
import sys
from typing import Any

from _vramtrace import compiles, native, signatures


def _describe(src: Any, *_: Any, **__: Any) -> compiles.Compile | None:
    # Inductor compiles in worker processes, which would each leave a trace.
    if not native.devices_in_use() or not hasattr(src, "fn"):
        return None
    names = src.fn.arg_names
    constants = {}
    for place, value in src.constants.items():
        index = place[0] if isinstance(place, tuple) else place
        constants[names[index] if isinstance(index, int) else index] = getattr(
            value, "value", value
        )
    compile = compiles.Compile(src.name, signatures.describe((), constants), src.fn)
    trial = compiles.calling_frame("/triton/runtime/", "_bench")
    if trial and trial.f_locals["config"] is not trial.f_locals["self"].configs[0]:
        compile.outcome = compiles.VARIANT
    return compile


def attach(triton: Any) -> None:
    compiler = sys.modules["triton.compiler"]
    compiles.watch(compiler, "compile", "triton", _describe)
    triton.compile = compiler.compile


def attach_proton(module: Any) -> None:
    start = module.start

    @functools.wraps(start)
    def give_way_and_start(*arguments: Any, **named: Any) -> Any:
        if named.get("backend") in (None, "cupti"):
            native.give_way("Proton", False)
        return start(*arguments, **named)

    module.start = give_way_and_start


ON_IMPORT = {"triton": attach, "triton.profiler.profile": attach_proton}
