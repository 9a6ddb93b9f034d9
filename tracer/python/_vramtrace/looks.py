"""A look at the job's objects: what each tensor is for, and which variable keeps it alive."""

from __future__ import annotations

import atexit
import contextlib
import gc
import sys
import time
from collections.abc import Iterator
from typing import Any

from _vramtrace import autograd, guest, layers, native, paths, variables

LONGEST_LOOK_SECONDS = 2.0
# All looks together take no more than this, and a share of the run. The one at exit is extra.
FREE_SECONDS = 4.0
RUN_SHARE = 0.01
# The whole heap is walked at exit, and when this many blocks are out of the variables' reach; after
# that, each time that there are half as many again.
FIRST_UNREACHED = 16

_frameworks: dict[str, Any] = {}


class _Budget:
    started = time.monotonic()
    spent = 0.0
    unreached = FIRST_UNREACHED


class _Look:
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._torch = _frameworks.get("torch")
        self._tensors = autograd.Tensors(self._torch) if self._torch else None
        self._array_types = [self._torch.Tensor] if self._torch else []
        self._array_types += [_frameworks["cupy"].ndarray] if "cupy" in _frameworks else []
        self._variables = variables.gather()
        self._found: list[tuple[Any, int]] = []
        self._paths = paths.Paths([], [])
        self.holders: dict[int, paths.Path] = {}
        self._node_counts: dict[paths.Path, int] = {}

    def walk(self, wants_arrays: bool, is_deep: bool) -> None:
        groups = [self._variables.users, self._variables.in_library_frames]
        groups += [self._variables.modules()] if is_deep else []
        wanted = self._array_types if wants_arrays else []
        wanted = wanted + (
            [self._torch.nn.Module, self._torch.optim.Optimizer] if self._torch else []
        )
        self._found, self._paths = [], paths.Paths([], [])
        self._found = native.walk(
            list(self._variables.namespaces.values()),
            [[variable.value for variable in group] for group in groups],
            wanted,
            gc.get_objects() if is_deep else [],
            self._deadline - time.monotonic(),
        )
        self._paths = paths.Paths(self._found, [root for group in groups for root in group])

    def _indices(self, *kinds: type) -> list[int]:
        return [i for i, (value, _) in enumerate(self._found) if issubclass(type(value), kinds)]

    def _hold(self, array: Any, path: paths.Path, graphs: autograd.Graphs) -> None:
        if not self._tensors or not issubclass(type(array), self._tensors.type):
            # It has no memory yet while it is being made.
            self.holders.setdefault(getattr(getattr(array, "data", None), "ptr", 0), path)
        elif self._tensors.is_plain(array):
            self.holders.setdefault(self._tensors.address(array), path)
            graph = self._tensors.graph(array)
            if graph is not None:
                graphs.add(graph, path.then(" → autograd graph", paths.GRAPH))
            gradient = self._tensors.gradient(array)
            if gradient is not None:
                self._hold(
                    gradient, path if path.hold & paths.GRAPH else path.then(".grad"), graphs
                )

    def _arrays(self) -> Iterator[tuple[Any, paths.Path]]:
        # An optimizer leads to a parameter in fewer steps, but its layer has its name.
        for index in self._indices(self._torch.nn.Module) if self._torch else ():
            for name, weight in layers.weights(self._found[index][0]):
                if weight is not None:
                    yield weight, self._paths.of(index).then(f".{name}")
        for index in self._indices(*self._array_types):
            array, parent = self._found[index]
            # A tensor that a graph has saved looks like this, and the graph's holder is the answer.
            if parent != paths.WALK_NATIVE and time.monotonic() < self._deadline:
                yield array, self._paths.of(index)

    def find_holders(self) -> None:
        # Another thread's backward pass could free a saved tensor as we read it.
        reads_saved = bool(self._tensors and self._tensors.shows_saved)
        graphs = autograd.Graphs(
            reads_saved and not self._variables.has_rival_threads, self._deadline
        )
        ranks: tuple[list[Any], ...] = ([], [], [])
        for array, path in self._arrays():
            rank = 2 if path.hold & paths.NATIVE else 1 if path.hold & paths.GARBAGE else 0
            ranks[rank].append((array, path))
        for arrays in ranks:
            for array, path in arrays:
                self._hold(array, path, graphs)
            for value, path in graphs.saved_values():
                if self._tensors and self._tensors.is_plain(value):
                    self._hold(value, path, graphs)
        self.holders.pop(0, None)
        self._node_counts = graphs.node_counts

    def _name_layer(self, index: int) -> str:
        name = self._paths.of(index).text
        is_telling = name != "self" and name.replace(".", "").isidentifier()
        return name if is_telling else type(self._found[index][0]).__name__

    def _find_roles(self) -> tuple[dict[int, tuple[int, int]], list[tuple[int, int]]]:
        if not self._torch or not self._tensors:
            return {}, []
        indices = {id(self._found[i][0]): i for i in self._indices(self._torch.nn.Module)}
        found = [self._found[index][0] for index in indices.values()]
        optimizers = [self._found[i][0] for i in self._indices(self._torch.optim.Optimizer)]
        found = layers.record_tree(
            self._torch, found, lambda layer: self._name_layer(indices[id(layer)])
        )
        return layers.find_roles(self._tensors, found, optimizers)

    def record(self) -> None:
        native.begin_look(time.monotonic() >= self._deadline)
        roles, ties = self._find_roles()
        words = {
            path: (guest.encode(path.text), guest.encode(path.scope), path.hold)
            for path in {*self.holders.values(), *self._node_counts}
        }
        for address in {**roles, **self.holders}:
            holder = words[self.holders[address]] if address in self.holders else (b"", b"", 0)
            role, layer = roles.get(address, (layers.OTHER, 0))
            native.add_tensor(address, role, layer, *holder)
        for address, layer in ties:
            native.add_tensor(address, layers.OTHER, layer, b"", b"", 0)
        for path, count in self._node_counts.items():
            native.add_autograd_graph(count, *words[path])


def _take(is_last: bool) -> None:
    look = _Look(time.monotonic() + LONGEST_LOOK_SECONDS)
    if not native.wants_holders():
        look.walk(wants_arrays=False, is_deep=False)
        look.record()
        return
    look.walk(wants_arrays=True, is_deep=is_last)
    look.find_holders()
    unreached = native.live_blocks() - len(look.holders)
    if not is_last and unreached >= _Budget.unreached:
        _Budget.unreached = unreached + unreached // 2
        look.walk(wants_arrays=True, is_deep=True)
        look.find_holders()
    look.record()


def _is_ours(error: BaseException) -> bool:
    """Otherwise one of the job's signal handlers raised it, as we ran."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(variables.OURS):
        traceback = traceback.tb_next
    return traceback is None


def look(is_last: bool = False) -> None:
    start = time.monotonic()
    allowance = FREE_SECONDS + RUN_SHARE * (start - _Budget.started)
    if not _frameworks or not native.can_look() or (_Budget.spent > allowance and not is_last):
        return
    torch = _frameworks.get("torch")
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with torch._C.DisableTorchFunction() if torch else contextlib.nullcontext():
            _take(is_last)
    except Exception as error:
        if not _is_ours(error):
            raise
        _frameworks.clear()
        guest.report("what tensors are for and what holds them", error)
    finally:
        if was_collecting:
            gc.enable()
        _Budget.spent += time.monotonic() - start


def attach(framework: Any) -> None:
    if sys.version_info < (3, 9):
        return
    if not _frameworks:
        atexit.register(look, is_last=True)
    _frameworks[framework.__name__] = framework
    native.start_looks()
