"""Calls a function once a module has been imported, without ever importing it ourselves."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from _vramtrace import guest, native

_awaited: dict[str, Callable[[Any], None]] = {}


def _welcome(name: str, module: ModuleType) -> None:
    attach = _awaited.pop(name, None)
    if attach:
        guest.attempt(f"what {name} does", lambda: attach(module))


def _watch(name: str, loader: Any) -> None:
    """Each module has its own loader, so the method is shadowed on that object, for one call."""

    def exec_module(module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        _welcome(name, module)

    if not isinstance(loader, type) and "exec_module" not in getattr(
        loader, "__dict__", "exec_module"
    ):
        loader.exec_module = exec_module


class _Finder:
    """Finds what the finders after it would find."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _awaited:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    _watch(name, spec.loader)
                return spec
        return None


def welcome_those_present() -> None:
    for name in list(_awaited):
        module = sys.modules.get(name)
        if module is None:
            continue
        # CUDA may start, and load us, in the middle of a framework's import.
        if getattr(module.__spec__, "_initializing", False):
            native.ask_for_ticks(True)
        else:
            _welcome(name, module)


def await_modules(attachers: dict[str, Callable[[Any], None]]) -> None:
    _awaited.update(attachers)
    sys.meta_path.insert(0, _Finder())
    welcome_those_present()
