"""Lets a library that looks for a batch size run out of memory, as it would on the card."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from _simgpu.notes import note


@contextlib.contextmanager
def _held_to_the_card(searcher: str) -> Iterator[None]:
    note("searched", searcher)
    hold = ctypes.CDLL(None).sim_hold_to_capacity
    hold(True)
    try:
        yield
    finally:
        hold(False)


def patch_accelerate(module: Any) -> None:
    """Trainer's auto_find_batch_size uses it too."""
    decorate = module.find_executable_batch_size

    @functools.wraps(decorate)
    def find_executable_batch_size(function: Any = None, *more: Any, **named: Any) -> Any:
        search = decorate(function, *more, **named)
        return _held_to_the_card("Accelerate")(search) if function else search

    module.find_executable_batch_size = find_executable_batch_size


def patch_lightning(module: Any) -> None:
    module._scale_batch_size = _held_to_the_card("Lightning")(module._scale_batch_size)
