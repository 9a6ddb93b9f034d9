"""The marks of vramtrace.h, for Python."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import PYFUNCTYPE, c_char_p, c_double, c_int, c_size_t, c_void_p


class _Marks(ctypes.Structure):
    _fields_ = [
        ("step", PYFUNCTYPE(None)),
        ("range_begin", PYFUNCTYPE(None, c_char_p)),
        ("range_end", PYFUNCTYPE(None)),
        ("block_made", PYFUNCTYPE(None, c_int, c_void_p, c_size_t)),
        ("block_freed", PYFUNCTYPE(None, c_void_p)),
        ("compiled", PYFUNCTYPE(None, c_char_p, c_char_p, c_double)),
    ]


@functools.cache
def find_marks() -> _Marks | None:
    path = os.environ.get("CUDA_INJECTION64_PATH", "")
    # Another tool's library is not ours to load.
    with contextlib.suppress(OSError, ValueError):
        if "libtracer" in path:
            return _Marks.in_dll(ctypes.CDLL(path), "vramtrace_marks_1")
    return None


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def step() -> None:
    """A step begins. These take the place of any other way to count steps."""
    if marks := find_marks():
        marks.step()


@contextlib.contextmanager
def named_range(name: str) -> Iterator[None]:
    """Names a stretch of the timeline, in a `with` or as a decorator."""
    if marks := find_marks():
        marks.range_begin(_encode(name))
    try:
        yield
    finally:
        if marks:
            marks.range_end()


def block_made(address: int, size: int, device: int = 0) -> None:
    """Your pool has handed out so many bytes; or with address 0, has refused to."""
    if marks := find_marks():
        marks.block_made(device, address, size)


def block_freed(address: int) -> None:
    """Call it before the pool can hand that address out again."""
    if marks := find_marks():
        marks.block_freed(address)


def compiled(name: str, arguments: str = "", seconds: float = 0) -> None:
    """Your compiler has just built this graph, for arguments such as "float32[8,64]; 3"."""
    if marks := find_marks():
        marks.compiled(_encode(name), _encode(arguments), seconds)
