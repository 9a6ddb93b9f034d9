"""Foresees the round in which a test on a loop's counters will come out anew."""

from __future__ import annotations

import collections
import enum
import re
from types import FrameType
from typing import Any

from _simgpu.loops.syntax import Branch, Condition

PLAIN = (int, float, str, enum.Enum, type(None))
MOST_ITEMS = 64

# A function's test is told apart by the line that calls it.
Key = tuple[Condition, int]

# How often each test has had each outcome, since memory was last at a new level.
outcomes: collections.Counter[tuple[Key, bool]] = collections.Counter()
# Those that a shortened loop might have taken in a round that it skipped.
doubtful: set[Branch] = set()


def _plain(value: Any) -> Any:
    """Nothing of the job's is kept alive. Any other object counts only as being there."""
    if isinstance(value, (*PLAIN, range)):
        return value
    if isinstance(value, (list, tuple, set, dict)):
        is_short = len(value) <= MOST_ITEMS and all(isinstance(each, PLAIN) for each in value)
        return tuple(value) if is_short else True
    return value.item() if type(value).__module__ == "numpy" and not value.shape else True


def _leaf(code: Any, frame: FrameType, variables: dict[str, Any]) -> Any:
    try:
        return _plain(eval(code, frame.f_globals, variables))
    except Exception:
        return None  # the job's own test does not get as far as this


def _outcome(condition: Condition, values: list[Any]) -> bool | None:
    try:
        return bool(eval(condition.code, {f"v{i}": value for i, value in enumerate(values)}))
    except (ArithmeticError, TypeError, ValueError):
        return None


def observe(key: Key, frame: FrameType) -> list[Any] | None:
    """The values of its leaves."""
    variables = frame.f_locals
    values = [_leaf(code, frame, variables) for code in key[0].leaf_codes]
    outcome = _outcome(key[0], values)
    if outcome is None:
        return None
    outcomes[key, outcome] += 1
    return values


class History:
    """One test's last values in each round of one loop."""

    def __init__(self, rounds_kept: int) -> None:
        self.seen: collections.deque[tuple[int, list[Any]]] = collections.deque(maxlen=rounds_kept)
        self.is_in_inner_loop = False
        self.misses = 0  # of rounds in which it was expected

    def add(self, round: int, values: list[Any]) -> None:
        if self.seen and self.seen[-1][0] == round:
            self.is_in_inner_loop = True
            self.seen.pop()
        self.seen.append((round, values))


class Course:
    """A test whose whole numbers go on changing as they have."""

    def __init__(self, key: Key, history: History, earlier: tuple[int, list[Any]]) -> None:
        self.key, self.history = key, history
        self.round, self.values = history.seen[-1]
        self.span = self.round - earlier[0]
        pairs = list(enumerate(zip(earlier[1], self.values)))
        self.changes = {i: b - a for i, (a, b) in pairs if type(a) is type(b) is int and a != b}
        self.follows_clock = any(type(b) is float and a != b for _, (a, b) in pairs)
        self.outcome = bool(_outcome(key[0], self.values))

    def first_change(self, after: int, until: int) -> int | None:
        """The first round between those two in which it has the other outcome."""
        gap = self.round - self.history.seen[-2][0]
        # An inner loop's counter takes many values in one round of ours.
        parts = 1
        if self.history.is_in_inner_loop:
            parts = max(1, max(map(abs, self.changes.values())) // self.span)
        stride = 1 if parts > 1 else gap
        formula = re.sub(r"\bv(\d+)\b", lambda v: self._leaf_at(v, parts), self.key[0].formula)
        start = (after - self.round) * parts // stride * stride + stride
        names = {f"v{i}": value for i, value in enumerate(self.values)}
        names["times"] = range(max(start, stride), (until - self.round) * parts + 1, stride)
        search = f"next((t for t in times if {'not' * self.outcome} ({formula})), None)"
        try:
            time = eval(compile(search, "<vramtrace>/condition", "eval"), names)
        except (ArithmeticError, TypeError, ValueError):
            return None
        return None if time is None else self.round - -time // parts

    def _leaf_at(self, name: re.Match[str], parts: int) -> str:
        change = self.changes.get(int(name[1]))
        return f"({name[0]} + {change} * t // {self.span * parts})" if change else name[0]


class Forecast:
    """Of all the tests that a loop's rounds have made."""

    FIRST_SEARCH = 256
    MOST_MISSES = 2

    def __init__(self, histories: dict[Key, History], period: int) -> None:
        courses = []
        for key, history in histories.items():
            last = history.seen[-1][0]
            earlier = (each for each in reversed(history.seen) if (last - each[0]) % period == 0)
            next(earlier)
            pair = next(earlier, None)
            if pair and history.misses < self.MOST_MISSES:
                courses.append(Course(key, history, pair))
        self.branches_by_clock = {each.key[0].branch for each in courses if each.follows_clock}
        courses = [each for each in courses if each.changes]
        changing = {each.key[0].leaves[i] for each in courses for i in each.changes}
        # Within a rare branch, a test on a counter must be seen twice to be foreseen.
        is_incomplete = any(
            len(history.seen) == 1 and history.seen[0][0] and changing.intersection(key[0].leaves)
            for key, history in histories.items()
        )
        self.courses = [
            each
            for each in courses
            if not each.key[0].is_periodic
            or outcomes[each.key, not each.outcome] < 1 + is_incomplete
        ]

    def first_change(self, after: int, until: int) -> tuple[int, Course] | None:
        """The search widens, so that its cost follows the rounds that are skipped."""
        width = self.FIRST_SEARCH
        while after < until and self.courses:
            end = min(after + width, until)
            found = [(each.first_change(after, end), each) for each in self.courses]
            changes = [(round, course) for round, course in found if round is not None]
            if changes:
                return min(changes, key=lambda change: change[0])
            after, width = end, 2 * width
        return None
