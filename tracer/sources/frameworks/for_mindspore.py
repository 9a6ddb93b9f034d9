"""MindSpore: the graphs that its executors compile. Nothing here depends on its log."""

from __future__ import annotations

import atexit
from typing import Any

from _vramtrace import arrays, compiles, native, signatures


def _describe(_: Any, target: Any, arguments: Any, *rest: Any) -> compiles.Compile:
    named = rest[0] if rest and isinstance(rest[0], dict) else None  # from 2.0
    return compiles.Compile(
        signatures.name_of(target), signatures.describe(arguments, named), target
    )


def attach_last(mindspore: Any) -> None:
    """A job may have only compiles that the native code makes by itself."""
    atexit.register(native.end_script)
    native.attach_hooks()
    arrays.scan_for("mindspore_array", mindspore.Tensor)


def attach(expression: Any) -> None:
    native.attach_hooks()
    for executor in "Executor_", "GraphExecutor_", "JitExecutor_":
        if hasattr(expression, executor):
            compiles.watch(getattr(expression, executor), "compile", "mindspore", _describe)


ON_IMPORT = {"mindspore": attach_last, "mindspore._c_expression": attach}
