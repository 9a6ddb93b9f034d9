"""Patches a module once the job has imported it."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from _simgpu.notes import failing_as_ours

_patches: dict[str, list[str]] = {}


def _apply(name: str, module: ModuleType) -> None:
    for patch in _patches.pop(name, []):
        file, function = patch.rsplit(".", 1)
        with failing_as_ours():
            getattr(importlib.import_module(f"_simgpu.{file}"), function)(module)


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        _apply(module.__name__, module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name in _patches else []
        for finder in later:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                loader: Any = spec.loader and _PatchingLoader(spec.loader)
                spec.loader = loader
                return spec
        return None


_finder = _Finder()


def patch_after_import(name: str, patch: str) -> None:
    """`patch` is FILE.FUNCTION in this package. The function is given the module."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _patches.setdefault(name, []).append(patch)
    if name in sys.modules:
        _apply(name, sys.modules[name])
