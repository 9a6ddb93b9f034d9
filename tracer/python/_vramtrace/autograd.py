"""PyTorch's tensors, and what their autograd graphs keep alive. No hook is run."""

from __future__ import annotations

import collections
import functools
import time
from collections.abc import Iterator
from typing import Any

from _vramtrace import paths


class Tensors:
    """Reads tensors through their base class, so that no subclass's code runs."""

    def __init__(self, torch: Any) -> None:
        self.type = torch.Tensor
        self._base = torch.Tensor.__mro__[1]
        # data_ptr() would give a copy-on-write tensor its own copy.
        self._pointer = getattr(self._base, "const_data_ptr", self._base.data_ptr)
        # Older releases give a saved tensor only by unpacking it, which may run the job's hooks.
        self.shows_saved = hasattr(getattr(torch._C._autograd, "SavedTensor", None), "data")

    def _read(self, tensor: Any, name: str) -> Any:
        return getattr(self._base, name).__get__(tensor)

    def is_plain(self, value: Any) -> bool:
        """A fake, distributed or quantized tensor only stands for others."""
        kind = type(value)
        return issubclass(kind, self.type) and (
            kind.__torch_dispatch__ is self.type.__torch_dispatch__
        )

    def address(self, value: Any) -> int:
        try:
            is_on_device = self.is_plain(value) and self._read(value, "is_cuda")
            return self._pointer(value) if is_on_device else 0
        except RuntimeError:  # it is sparse, or has no storage
            return 0

    def takes_gradient(self, tensor: Any) -> bool:
        return bool(self._read(tensor, "requires_grad"))

    def graph(self, tensor: Any) -> Any:
        # A view's own graph may be rebuilt as it is read.
        base = self._read(tensor, "_base")
        return self._read(tensor if base is None else base, "grad_fn")

    def gradient(self, tensor: Any) -> Any:
        # Any other tensor would warn.
        is_leaf = self._read(tensor, "_base") is None and self._read(tensor, "is_leaf")
        return self._read(tensor, "grad") if is_leaf else None


@functools.lru_cache(maxsize=1024)
def _saved_names(kind: Any) -> list[str]:
    return [name for name in dir(kind) if name.startswith("_raw_saved_")]


def _saved_by(node: Any) -> Iterator[Any]:
    for name in _saved_names(type(node)):  # type: ignore[arg-type]
        try:
            saved = getattr(node, name)
            yield from (each.data for each in (saved if type(saved) is tuple else (saved,)))
        except RuntimeError:  # backward() has freed them
            continue
    if type(node).__name__ == "AccumulateGrad":
        yield node.variable
    yield from list(paths.namespace_of(node).values())


class Graphs:
    """Each node goes to the path that reaches it in the fewest steps."""

    def __init__(self, reads_saved: bool, deadline: float) -> None:
        self._reads_saved = reads_saved
        self._deadline = deadline
        self._seen: dict[int, Any] = {}
        self._queue: collections.deque[tuple[Any, paths.Path]] = collections.deque()
        self.node_counts: collections.Counter[paths.Path] = collections.Counter()

    def add(self, node: Any, path: paths.Path) -> None:
        if node is not None and id(node) not in self._seen:
            self._seen[id(node)] = node
            self._queue.append((node, path))

    def saved_values(self) -> Iterator[tuple[Any, paths.Path]]:
        while self._queue and time.monotonic() < self._deadline:
            node, path = self._queue.popleft()
            self.node_counts[path] += 1
            for earlier, _ in node.next_functions:
                self.add(earlier, path)
            for value in _saved_by(node) if self._reads_saved else ():
                yield value, path
