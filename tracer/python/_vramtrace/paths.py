"""Puts a chain of references into words. It calls no method or property of the job's classes."""

from __future__ import annotations

import collections
import types
from typing import Any, NamedTuple

from _vramtrace import variables

GRAPH, HOOK, TRACEBACK, CACHE, GARBAGE, NATIVE = (1 << bit for bit in range(6))  # enum hold
WALK_ROOT, WALK_NATIVE, WALK_GARBAGE = -1, -2, -3

ITEM = "[…]"
LONGEST_PATH = 160
# A dict that leads to tensors by more keys, or by keys that are not names, holds data, not fields.
MOST_NAMED_KEYS = 16
SEQUENCES = (list, tuple, set, frozenset, collections.deque)
# An nn.Module gives what is in these as its own attributes.
LAYER_TABLES = ("._modules", "._parameters", "._buffers")
FRAME_OF = {
    types.GeneratorType: "gi_frame",
    types.CoroutineType: "cr_frame",
    types.AsyncGeneratorType: "ag_frame",
}


class Path(NamedTuple):
    text: str
    scope: str
    hold: int = 0

    def then(self, words: str, hold: int = 0) -> Path:
        text = self.text
        if len(text) > LONGEST_PATH:
            words = "" if text.endswith("…") else "…"
        elif words != ITEM and text.endswith(words):
            words = ""  # every link of a chain has the same path
        if words.endswith("hooks"):
            hold |= HOOK
        return Path(text + words, self.scope, self.hold | hold)


def namespace_of(value: Any) -> dict[str, Any]:
    for cls in type(value).__mro__:
        descriptor = vars(cls).get("__dict__")
        if type(descriptor) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            found = descriptor.__get__(value)  # type: ignore[union-attr]
            return found if type(found) is dict else {}
    return {}


def _attribute(name: Any) -> str:
    if type(name) is not str:
        return ITEM
    return f".{name}" if name.isidentifier() else f"[{name}]" if name.isdigit() else ITEM


def _key(key: Any) -> str:
    is_name = type(key) is str and key.replace("_", "").isalpha()
    return f"[{key!r}]" if is_name and len(key) <= 32 else ITEM


def _slots(value: Any) -> dict[int, str]:
    found = {}
    for cls in type(value).__mro__:
        for name, descriptor in list(vars(cls).items()):
            if type(descriptor) is types.MemberDescriptorType:
                try:
                    found[id(descriptor.__get__(value))] = f".{name}"
                except AttributeError:
                    continue
    return found


class _Referrer:
    """An object on some path, and the words for each thing that it refers to."""

    def __init__(self, value: Any, path: Path, owner: Any, child_count: int) -> None:
        self._child_count = child_count
        self._path = path
        self._words: dict[int, str] = {}
        self._otherwise = ""
        self._hold = 0
        self._paths: dict[str, Path] = {}
        self._learn(value, type(value), owner)

    def _learn(self, value: Any, kind: type, owner: Any) -> None:
        if self._path.text.endswith("lru_cache"):
            return
        if type(owner) is types.FunctionType and value is owner.__closure__:
            names = zip(value or (), owner.__code__.co_freevars)
            self._words = {id(cell): f" → closure → {name}" for cell, name in names}
        elif issubclass(kind, SEQUENCES):
            self._otherwise = ITEM
        elif issubclass(kind, dict):
            self._learn_keys(value, owner)
        elif kind is types.FrameType or kind in FRAME_OF:
            self._learn_variables(getattr(value, FRAME_OF[kind]) if kind in FRAME_OF else value)
        elif kind is types.TracebackType:
            self._otherwise, self._hold = " → traceback", TRACEBACK
        elif kind.__name__ != "cell" and not issubclass(kind, type):
            self._learn_attributes(value, kind)

    def _learn_keys(self, value: Any, owner: Any) -> None:
        items = list(dict.items(value))
        self._otherwise = ITEM
        is_table = self._path.text.endswith(LAYER_TABLES)
        if is_table:
            self._path = self._path._replace(text=self._path.text.rpartition(".")[0])
        is_modules = owner is None and dict.__contains__(value, "__spec__")
        if is_table or is_modules or issubclass(type(owner), type) or value is namespace_of(owner):
            self._words = {id(item): _attribute(key) for key, item in items}
        elif self._child_count <= MOST_NAMED_KEYS:
            self._words = {id(item): _key(key) for key, item in items}

    def _learn_variables(self, frame: types.FrameType | None) -> None:
        for name, value in variables.of_frame(frame) if frame else ():
            self._words[id(value)] = f" → {frame.f_code.co_name}()'s {name}"  # type: ignore[union-attr]

    def _learn_attributes(self, value: Any, kind: type) -> None:
        namespace = namespace_of(value)
        self._words = {id(kind): ".__class__", **_slots(value), id(namespace): ""}
        self._words.update((id(item), _attribute(name)) for name, item in list(namespace.items()))
        if kind is types.FunctionType:
            self._words[id(value.__closure__)] = ""
            self._otherwise = " → default arguments"
        elif kind.__name__ == "_lru_cache_wrapper":
            self._otherwise, self._hold = " → lru_cache", CACHE
        elif issubclass(kind, BaseException):
            self._words[id(BaseException.__traceback__.__get__(value))] = ""  # type: ignore[union-attr]
        elif kind.__name__ in ("Tensor", "Parameter"):
            self._otherwise = " → hooks"

    def path_to(self, child: Any) -> Path:
        words = self._words.get(id(child), self._otherwise)
        if words not in self._paths:
            self._paths[words] = self._path.then(words, self._hold)
        return self._paths[words]


class Paths:
    """For each (object, parent) that `native.walk` gave, worked out when it is asked for."""

    def __init__(self, found: list[tuple[Any, int]], roots: list[variables.Variable]) -> None:
        self._found = found
        self._roots = {id(root.value): root for root in reversed(roots)}
        self._child_counts = collections.Counter(parent for _, parent in found)
        self._referrers: dict[int, _Referrer] = {}

    def _start(self, value: Any, how: int) -> Path:
        name = type(value).__name__
        if how == WALK_GARBAGE:
            return Path(f"uncollected garbage → {name}", "", GARBAGE)
        if how == WALK_NATIVE:
            name = f"{value.__name__}()" if type(value) is types.FunctionType else name
            return Path(f"native code → {name}", "", NATIVE)
        root = self._roots[id(value)]
        return Path("", root.scope).then(root.name)

    def _path_from_known_parent(self, index: int) -> Path:
        value, parent = self._found[index]
        return self._start(value, parent) if parent < 0 else self._referrers[parent].path_to(value)

    def of(self, index: int) -> Path:
        unknown = []
        parent = self._found[index][1]
        while parent >= 0 and parent not in self._referrers:
            unknown.append(parent)
            parent = self._found[parent][1]
        for each in reversed(unknown):
            value, parent = self._found[each]
            owner = self._found[parent][0] if parent >= 0 else None
            path = self._path_from_known_parent(each)
            self._referrers[each] = _Referrer(value, path, owner, self._child_counts[each])
        return self._path_from_known_parent(index)
