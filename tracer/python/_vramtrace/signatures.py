"""Describes what a function was compiled for. No tensor's contents are read, and no repr is run
but those of Python's own scalars."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

SEPARATOR = "; "  # SIGNATURE_SEPARATOR
MAX_ITEMS = 256
MAX_DEPTH = 4
MAX_TEXT = 40

_serials = itertools.count(1)
_instances: dict[int, tuple[weakref.ref[Any], int]] = {}


def instance_number(thing: Any) -> int:
    """The same for one object as long as it lives, and higher for each new one. 0 if unknown."""
    thing = getattr(thing, "__self__", thing)
    key = id(thing)
    if key not in _instances:
        try:
            reference = weakref.ref(thing, lambda _, drop=_instances.pop: drop(key, None))  # type: ignore[misc]
        except TypeError:
            return 0
        _instances[key] = (reference, next(_serials))
    return _instances[key][1]


def name_of(thing: Any) -> str:
    return getattr(thing, "__name__", None) or type(thing).__name__


def _describe_one(value: Any) -> str:
    kind = type(value)
    if value is None or kind in (bool, int, float):
        return repr(value)
    if kind is str:
        # Only its digest, as a prompt or a key has no place in a trace.
        return f"<str #{hash(value) & 0xFFFFFF:06x}>"
    if hasattr(kind, "shape") or "shape" in getattr(value, "__dict__", ()):
        try:
            sizes = ",".join(str(size) for size in value.shape)
            dtype = str(getattr(value.dtype, "name", value.dtype))
            return f"{dtype.rpartition('.')[2].lower()[:MAX_TEXT]}[{sizes}]"
        except Exception:
            pass
    return f"<{kind.__name__}>"


def _items(label: str, value: Any, depth: int) -> Iterator[str]:
    if type(value) is dict and depth < MAX_DEPTH:
        for key, item in value.items():
            yield from _items(f"{key[:MAX_TEXT]}=" if type(key) is str else label, item, depth + 1)
    elif isinstance(value, (list, tuple)) and depth < MAX_DEPTH:
        if all(type(item) is int for item in value):
            yield f"{label}{tuple(value[: MAX_DEPTH * 2])}"
        else:
            for item in value:
                yield from _items(label, item, depth + 1)
    else:
        yield label + _describe_one(value)


def describe(arguments: Iterable[Any], named: Mapping[str, Any] | None = None) -> str:
    """Like "float32[8,64]; rate=0.5"."""
    values = [*arguments, dict(named or {})]
    return SEPARATOR.join(itertools.islice(_items("", values, 0), MAX_ITEMS))
