"""Names a framework's array class to the holder scan."""

from __future__ import annotations

import atexit
import functools

from _vramtrace import native


@functools.lru_cache(maxsize=None)
def _scan_at_exit() -> None:
    atexit.register(native.scan_at_exit)


def scan_for(name: str, cls: type) -> None:
    native.scan_for(name, cls)
    _scan_at_exit()
