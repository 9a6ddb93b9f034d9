"""The iterator of a `for` loop that is running.

Python keeps it on the frame's stack, which no interface shows. Where that lies is found by trying
it on a loop of our own; if that fails, no `for` loop is shortened.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import operator
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, cast

WORD = ctypes.sizeof(ctypes.c_void_p)
# From Python 3.11 a frame object points to its data, after its header and the frame before it.
DATA_POINTER = object.__basicsize__ + WORD
MOST_HEADER_WORDS = 64
MOST_WRAPPERS = 6


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _data_of(frame: FrameType) -> int:
    return _word(id(frame) + DATA_POINTER) if sys.version_info >= (3, 11) else id(frame)


def _variable_count(code: CodeType) -> int:
    own = code.co_varnames + code.co_cellvars
    return len(set(own) if sys.version_info >= (3, 11) else own) + len(code.co_freevars)


@functools.cache
def _header_words() -> int | None:
    """Before a frame's variables, which its stack follows."""
    probe = iter(range(1))
    for _ in probe:
        # A variable that held this frame would keep its callers' tensors alive.
        data, count = _data_of(sys._getframe()), _variable_count(sys._getframe().f_code)
        for at in range(MOST_HEADER_WORDS):
            if _word(data + at * WORD) == id(probe):
                return at if _word(data + (at + count) * WORD) == id(probe) else None
    return None


def _slot_of(frame: FrameType, depth: int) -> int | None:
    """All slots below it are in use, by outer loops and `with` blocks, so each can be looked at."""
    header = _header_words()
    if header is None:
        return None
    stack = _data_of(frame) + (header + _variable_count(frame.f_code)) * WORD
    for slot in range(stack, stack + frame.f_code.co_stacksize * WORD, WORD):
        # From Python 3.14, a slot with its lowest bit set is no reference of the frame's own.
        if _word(slot) and not _word(slot) & 1:
            depth -= hasattr(type(ctypes.py_object.from_address(slot).value), "__next__")
        if not depth:
            return slot
    return None


def iterator_of(frame: FrameType, depth: int) -> Iterator[Any] | None:
    """`depth` counts the function's `for` loops, from 1 for the outermost."""
    slot = _slot_of(frame, depth)
    found: Any = ctypes.py_object.from_address(slot).value if slot else None
    return cast("Iterator[Any] | None", found)


def replace_iterator(frame: FrameType, depth: int, new: Iterator[Any]) -> None:
    """Only from a trace function, as the loop is about to ask for its next item."""
    slot = _slot_of(frame, depth)
    if slot:
        old = ctypes.py_object.from_address(slot).value
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(new))
        ctypes.c_size_t.from_address(slot).value = id(new)
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(old))


def _innermost(iterator: Iterator[Any]) -> list[Any]:
    """Those that know their length, inside wrappers such as enumerate() and a progress bar."""
    level: list[Any] = [iterator.rest if isinstance(iterator, Resumed) else iterator]
    for _ in range(MOST_WRAPPERS):
        sized = [each for each in level if hasattr(each, "__length_hint__")]
        if sized:
            return sized
        inner = gc.get_referents(*level)
        inner += gc.get_referents(*(each for each in inner if type(each) in (tuple, FrameType)))
        level = [each for each in inner if hasattr(type(each), "__next__")]
    return []


def items_left(iterator: Iterator[Any]) -> int | None:
    return min(map(operator.length_hint, _innermost(iterator)), default=None)


def is_over_a_list(iterator: Iterator[Any]) -> bool:
    return any(type(each) is not type(iter(range(0))) for each in _innermost(iterator))


class Resumed:
    """Gives an item that was taken from an iterator, or raises its error, and then the rest."""

    def __init__(self, taken: list[Any], error: Exception | None, rest: Iterator[Any]) -> None:
        self.taken, self.error = taken, error
        self.rest: Iterator[Any] = rest.rest if isinstance(rest, Resumed) else rest

    def __iter__(self) -> Resumed:
        return self

    def __next__(self) -> Any:
        if self.taken:
            return self.taken.pop()
        if self.error:
            raise self.error
        return next(self.rest)
