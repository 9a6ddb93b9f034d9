"""Records a framework's compiles by standing in front of the function that does them."""

from __future__ import annotations

import atexit
import functools
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from _vramtrace import guest, native, signatures

DONE, ABANDONED, REFUSED, VARIANT = range(4)  # enum compile_outcome


class Compile:
    def __init__(self, name: str, signature: str = "", owner: Any = None) -> None:
        """`owner` is the function or network object whose cache the result goes into."""
        self.name = name
        self.signature = signature
        self.instance = 0 if owner is None else signatures.instance_number(owner)
        self.reason = ""
        self.outcome = DONE


@functools.lru_cache(maxsize=None)
def _note_the_end_of_the_script() -> None:
    """Registered this late, it runs before the frameworks' own slow clean-up."""
    atexit.register(native.end_script)


def calling_frame(folder: str, function: str | None = None) -> FrameType | None:
    """The innermost frame on this thread whose file is under `folder`, and that runs `function`."""
    frame: FrameType | None = sys._getframe()
    while frame and not (
        folder in frame.f_code.co_filename and function in (None, frame.f_code.co_name)
    ):
        frame = frame.f_back
    return frame


def begin(engine: str) -> None:
    _note_the_end_of_the_script()
    native.begin_compile(engine)


def end(engine: str, compile: Compile, seconds: float) -> None:
    native.end_compile(
        engine,
        guest.encode(compile.name),
        guest.encode(compile.signature),
        guest.encode(compile.reason),
        compile.instance,
        compile.outcome,
        seconds,
    )


def watch(owner: Any, attribute: str, engine: str, describe: Callable[..., Compile | None]) -> None:
    """`describe` gets the call's arguments, and returns None if this call compiles nothing."""
    original = getattr(owner, attribute)

    @functools.wraps(original)
    def watched(*arguments: Any, **named: Any) -> Any:
        compile = guest.attempt(f"{engine}'s compiles", lambda: describe(*arguments, **named))
        if compile is None:
            return original(*arguments, **named)
        begin(engine)
        start = time.perf_counter()
        try:
            return original(*arguments, **named)
        except BaseException:
            compile.outcome = compile.outcome or ABANDONED
            raise
        finally:
            end(engine, compile, time.perf_counter() - start)

    setattr(owner, attribute, watched)


def listen(owner: Any, attribute: str, hear: Callable[[Any], None]) -> None:
    """Shows `hear` each result of the function."""
    original = getattr(owner, attribute)

    @functools.wraps(original)
    def listened(*arguments: Any, **named: Any) -> Any:
        result = original(*arguments, **named)
        guest.attempt(f"the results of {attribute}", lambda: hear(result))
        return result

    setattr(owner, attribute, listened)
