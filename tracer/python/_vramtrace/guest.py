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


def attempt(what: str, action: Callable[[], Result]) -> Result | None:
    """Returns None if the action fails. `what` says what the trace then lacks."""
    try:
        return action()
    except Exception as error:
        report(what, error)
        return None
