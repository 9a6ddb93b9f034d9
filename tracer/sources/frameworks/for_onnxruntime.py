"""ONNX Runtime: the session and the inputs for which an arena grew. Its library is stripped, so
the blocks inside an arena cannot be seen."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from _vramtrace import guest, native, signatures


def _inputs_of_run(_names: Any = None, input_feed: Any = None, *_: Any, **__: Any) -> str:
    return signatures.describe((), input_feed) or "no inputs"


def _watch(owner: Any, method: str, describe: Callable[..., str]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def watched(session: Any, *arguments: Any, **named: Any) -> Any:
        before = native.blocks_taken()
        try:
            return original(session, *arguments, **named)
        finally:
            if native.blocks_taken() != before:
                inputs = guest.attempt("a session's inputs", lambda: describe(*arguments, **named))
                number = signatures.instance_number(session)
                native.note_arena_growth(number, guest.encode(inputs or ""))

    setattr(owner, method, watched)


def attach(sessions: Any) -> None:
    _watch(sessions.InferenceSession, "__init__", lambda *_, **__: "")
    for method in "run", "run_with_ort_values":
        _watch(sessions.Session, method, _inputs_of_run)
    _watch(sessions.Session, "run_with_iobinding", lambda *_, **__: "bound inputs")


ON_IMPORT = {"onnxruntime.capi.onnxruntime_inference_collection": attach}
