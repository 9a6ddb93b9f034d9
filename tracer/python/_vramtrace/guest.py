"""Keeps the helper's failures from the job: it warns once, and steps aside."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from _vramtrace import native

Result = TypeVar("Result")

_failed: set[str] = set()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace").replace(b"\0", b" ")


def report(what: str, error: Exception) -> None:
    if what not in _failed:
        _failed.add(what)
        native.report_trouble(encode(f"{what} cannot be recorded in this release ({error!r})"))


def _is_from_signal_handler(error: Exception) -> bool:
    """A handler runs wherever the main thread is, and is given the frame that it interrupted."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        interrupted = traceback.tb_frame
        traceback = traceback.tb_next
        for value in traceback.tb_frame.f_locals.values():
            if any(each is interrupted for each in (value if type(value) is tuple else (value,))):
                return True
    return False


def attempt(what: str, action: Callable[[], Result]) -> Result | None:
    """Returns None if the action fails. `what` says what the trace then lacks."""
    try:
        return action()
    except RecursionError:
        return None
    except Exception as error:
        if _is_from_signal_handler(error):
            raise
        report(what, error)
        return None
