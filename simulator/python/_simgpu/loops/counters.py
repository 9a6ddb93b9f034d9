"""Moves a loop's counters on, and lengthens its lists, as the rounds that it skips would have."""

from __future__ import annotations

import collections
import contextlib
import weakref
from types import FrameType
from typing import Any

import torch

from _simgpu.loops.syntax import Counter

MOST_LIST_ITEMS = 50_000_000


class _Cell:
    """A variable of the loop's own frame, a global, or an attribute of an object that lasts."""

    def __init__(self, counter: Counter, owner: Any, rounds_kept: int) -> None:
        self.counter = counter
        self.owner = owner  # None for the loop's frame, or else a function that gives it
        self.amounts: collections.deque[int | None] = collections.deque(maxlen=rounds_kept)
        self.has_wrapped = False

    def _holder(self, frame: FrameType) -> Any:
        if self.owner:
            return self.owner()
        if self.counter.owner:
            return eval(self.counter.owner, frame.f_globals, frame.f_locals)
        return frame.f_locals if self.counter.key in frame.f_locals else frame.f_globals

    def read(self, frame: FrameType) -> Any:
        with contextlib.suppress(Exception):
            holder, key = self._holder(frame), self.counter.key
            return holder[key] if self.counter.is_item else getattr(holder, str(key))
        return None

    def write(self, frame: FrameType, value: int) -> None:
        if self.counter.is_item:
            self._holder(frame)[self.counter.key] = value
        else:
            setattr(self._holder(frame), str(self.counter.key), value)

    def change(self, period: int) -> int:
        """In each period, if that has been the same twice."""
        if len(self.amounts) <= 2 * period:
            return 0
        a, b, c = (self.amounts[-1 - each * period] for each in (2, 1, 0))
        return 0 if a is None or b is None or c is None or c - b != b - a else c - b


def _tensor_in(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return item if item.is_cuda else None
    parts = item.values() if isinstance(item, dict) else item if type(item) in (list, tuple) else ()
    return next((each for each in map(_tensor_in, parts) if each is not None), None)


class Counters:
    def __init__(self, rounds_kept: int) -> None:
        self.cells: dict[tuple[int, object], _Cell] = {}
        self.rounds_kept = rounds_kept

    def notice(self, counter: Counter, frame: FrameType, is_loops_frame: bool) -> None:
        """As a line is about to add to it."""
        key: tuple[int, object] = (0, counter.text)
        owner: Any = None
        if counter.owner and not counter.is_item:
            try:
                holder = eval(counter.owner, frame.f_globals, frame.f_locals)
                key, owner = (id(holder), counter.key), weakref.ref(holder)
            except Exception:
                if not is_loops_frame:
                    return
        elif not is_loops_frame:
            code, variables = frame.f_code, frame.f_globals
            if counter.owner or counter.key in code.co_varnames + code.co_freevars:
                return
            key, owner = (id(variables), counter.key), lambda: variables
        if key not in self.cells:
            self.cells[key] = _Cell(counter, owner, self.rounds_kept)

    def note_round(self, frame: FrameType) -> None:
        for key, cell in list(self.cells.items()):
            value = cell.read(frame)
            amount = value if type(value) is int else len(value) if type(value) is list else None
            last = cell.amounts[-1] if cell.amounts else None
            cell.has_wrapped |= type(value) is int and last is not None and 0 <= value < last
            cell.amounts.append(amount)
            if cell.owner and cell.owner() is None:
                del self.cells[key]

    def keeper(self, frame: FrameType, period: int) -> Any:
        """A tensor that lives for as long as what the rounds add to memory; or None."""
        values = [(cell.read(frame), cell.change(period)) for cell in self.cells.values()]
        ends = [value[-change:] for value, change in values if type(value) is list and change > 0]
        sums = [value for value, _ in values if getattr(value, "grad_fn", None)]
        return _tensor_in(ends + sums)

    def advance(self, frame: FrameType, period: int, periods: int) -> None:
        """All are read first, since two cells may be one variable."""
        values = [(cell, cell.read(frame), cell.change(period)) for cell in self.cells.values()]
        lengthened = set()
        for cell, value, change in values:
            if type(value) is int and change and not (cell.has_wrapped and change > 0):
                cell.write(frame, value + change * periods)
            elif type(value) is list and 0 < change * periods < MOST_LIST_ITEMS:
                if id(value) not in lengthened:
                    value.extend(value[-change:] * periods)
                lengthened.add(id(value))
            cell.amounts.clear()
