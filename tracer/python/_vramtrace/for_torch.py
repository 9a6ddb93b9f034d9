"""torch.compile: each frame that Dynamo compiles, with the guard that failed."""

from __future__ import annotations

import threading
from types import CodeType
from typing import Any

from _vramtrace import compiles

# Each has had two names.
EXPLAINERS = ("get_and_maybe_log_recompilation_reasons", "get_and_maybe_log_recompilation_reason")
LIMITERS = ("exceeds_recompile_limit", "exceeds_cache_size_limit")

_this_thread = threading.local()


def _describe(code: CodeType, *_: Any, **__: Any) -> compiles.Compile:
    _this_thread.compile = compiles.Compile(code.co_name)
    return _this_thread.compile  # type: ignore[no-any-return]


def _hear_reasons(reasons: list[str]) -> None:
    if reasons:
        _this_thread.compile.reason = reasons[0].strip().partition("\n")[0]


def _hear_limit(answer: Any) -> None:
    if answer[0] if isinstance(answer, tuple) else answer:
        _this_thread.compile.outcome = compiles.REFUSED


def attach(convert_frame: Any) -> None:
    compiles.watch(convert_frame, "_compile", "torch", _describe)
    for names, hear in (EXPLAINERS, _hear_reasons), (LIMITERS, _hear_limit):
        for name in names:
            if hasattr(convert_frame, name):
                compiles.listen(convert_frame, name, hear)
