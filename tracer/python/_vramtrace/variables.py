"""The job's variables, read with no effect on them. `f_locals` would not do: before Python 3.13 it
leaves a copy in the frame, which keeps the last step's tensors alive."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from _vramtrace import native

NOT_THE_USERS = ("/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "<frozen ")
OURS = "<vramtrace>/"


class Variable(NamedTuple):
    name: str
    scope: str  # "train()", or empty for a global
    value: Any


class Variables:
    def __init__(self) -> None:
        self.users: list[Variable] = []
        self.in_library_frames: list[Variable] = []
        self.namespaces: dict[str, dict[str, Any]] = {}
        self.has_rival_threads = False  # that run the user's code, or a backward pass

    def modules(self) -> list[Variable]:
        return [Variable(name, "", namespace) for name, namespace in self.namespaces.items()]


def _is_users(file: Any) -> bool:
    return type(file) is str and not any(part in file for part in NOT_THE_USERS)


def of_frame(frame: FrameType) -> Iterator[tuple[str, Any]]:
    code = frame.f_code
    cells = code.co_cellvars
    if sys.version_info >= (3, 11):
        cells = tuple(name for name in cells if name not in code.co_varnames)
    names = code.co_varnames + cells + code.co_freevars
    for index, value in native.frame_variables(frame, len(names)):
        if type(value).__name__ == "cell":
            try:
                value = value.cell_contents
            except ValueError:
                continue
        yield names[index], value


def _globals(prefix: str, namespace: dict[str, Any]) -> list[Variable]:
    return [
        Variable(prefix + name, "", value)
        for name, value in namespace.copy().items()
        if type(name) is str and not name.startswith("__")
    ]


def _outermost_first(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        if not frame.f_code.co_filename.startswith(OURS):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _unwound_frames() -> Iterator[FrameType]:
    """Those that an exception has left, if it is being handled or has ended the program."""
    traceback = sys.exc_info()[2] or getattr(sys, "last_traceback", None)
    while traceback:
        yield traceback.tb_frame
        traceback = traceback.tb_next


def _add_frames(found: Variables) -> None:
    others = {
        thread: _outermost_first(frame)
        for thread, frame in sys._current_frames().items()
        if thread != threading.get_ident()
    }
    rivals = [frame for frames in others.values() for frame in frames]
    for frame in rivals:
        file = frame.f_code.co_filename
        found.has_rival_threads |= _is_users(file) or "/torch/autograd/" in file
    for frame in [*_outermost_first(sys._getframe()), *_unwound_frames(), *rivals]:
        group = found.users if _is_users(frame.f_code.co_filename) else found.in_library_frames
        scope = f"{frame.f_code.co_name}()"
        group.extend(Variable(name, scope, value) for name, value in of_frame(frame))


def gather() -> Variables:
    found = Variables()
    for name, module in sys.modules.copy().items():
        # A lazy module would load itself if it were asked in the usual way.
        if issubclass(type(module), ModuleType) and type(name) is str:
            found.namespaces[name] = ModuleType.__getattribute__(module, "__dict__")
    found.users += _globals("", found.namespaces.get("__main__", {}))
    _add_frames(found)
    for name, namespace in found.namespaces.items():
        if name != "__main__" and _is_users(namespace.get("__file__")):
            found.users += _globals(f"{name}.", namespace)
    return found
