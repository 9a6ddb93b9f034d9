"""One run of one loop: when its rounds are skipped, and when the job must be stopped in it."""

from __future__ import annotations

import collections
import itertools
import os
import threading
import time
from types import FrameType
from typing import Any

import torch

from _simgpu import progress
from _simgpu.loops import conditions, iterators
from _simgpu.loops.batches import LOOKAHEAD, Pass, Sizes, sizes_of
from _simgpu.loops.counters import Counters
from _simgpu.loops.rounds import ROUNDS_KEPT, Reading, Rounds, reading_now, rise
from _simgpu.loops.syntax import Branch, LoopSite

SHORTENS = os.environ.get("SIMGPU_LOOPS") == "shorten"
# Work is counted in allocations, never in seconds. A loop with less than this left is simply run.
WORTH_SKIPPING = 5_000
# A loop that cannot be skipped is given up after this much, in at least so many rounds.
PATIENCE = 300_000
PATIENT_ROUNDS = 500
# Where a round draws random numbers on the host, its sizes may be among them.
ROUNDS_BY_CHANCE = 200
ROUNDS_OF_GROWTH = 8
IDLE_ROUNDS = 256
FIRST_BATCHES = 32
# How far ahead a loop of unknown length is looked at, and how many of its items are taken.
HORIZON = 4_000_000
MOST_ITEMS = 1_000_000
# Growth of less than this share of what is alive, or of what a round asks for, makes no difference.
NEGLIGIBLE = 0.01


def _card_bytes() -> int:
    return int(torch.cuda.get_device_properties(0).total_memory)


class Loop:
    def __init__(self, site: LoopSite, is_outermost: bool) -> None:
        self.site = site
        self.is_outermost = is_outermost
        self.round = 0  # that is about to begin, with those that were skipped
        self.rounds_run = 0
        self.rounds = Rounds()
        self.histories: dict[conditions.Key, conditions.History] = {}
        self.counters = Counters(ROUNDS_KEPT)
        self.unforeseeable: set[Branch | None] = set()
        self.by_chance = False
        self.is_in_header = False
        # For each pass, the rounds in which it was drawn from.
        self.draws: dict[Pass, collections.deque[int]] = {}
        self.fed_by: set[Pass] = set()  # those that its own header draws from
        self.first: Reading | None = None
        self.not_before = 0  # the round in which to look again
        self.expected: tuple[conditions.Course, int] | None = None
        self.level: tuple[Reading, int, float] | None = None  # a reading, its round, the growth
        self.level_at_reset = 0
        self.largest_item: Sizes = {}
        self.is_over_a_list = False
        self.is_idle = False
        self.operators = self.first_operators = progress.state.operators

    def observe(self, key: conditions.Key, values: list[Any]) -> None:
        if key not in self.histories:
            self.histories[key] = conditions.History(ROUNDS_KEPT)
        self.histories[key].add(self.round - 1, values)

    def note_draw(self, source: Pass) -> None:
        self.draws.setdefault(source, collections.deque(maxlen=ROUNDS_KEPT)).append(self.round - 1)
        if self.is_in_header:
            self.fed_by.add(source)

    def _draws_in(self, rounds: int) -> dict[Pass, int]:
        self.draws = {each: at for each, at in self.draws.items() if each.iterator()}
        counts = {
            each: sum(at >= self.round - rounds for at in draws)
            for each, draws in self.draws.items()
        }
        return {each: count for each, count in counts.items() if count}

    def _rounds_left(self, frame: FrameType, period: int) -> int | None:
        draws = self._draws_in(period)
        limits = [
            (each.left() or 0) * period // count
            for each, count in draws.items()
            if each.left() is not None and (each in self.fed_by or not self.site.depth)
        ]
        iterator = iterators.iterator_of(frame, self.site.depth) if self.site.depth else None
        if iterator is not None and not self.fed_by:
            return iterators.items_left(iterator)
        return min(limits, default=None)

    def begin_round(self, frame: FrameType) -> None:
        """For a `for` loop, just before it takes its next item."""
        readings, operators = self.rounds.readings, progress.state.operators
        # A reading is slow, and most loops leave the card alone. But empty() runs no operator.
        is_idle = bool(readings) and self.is_idle and self.operators == operators
        readings.append(readings[-1] if is_idle and self.round % IDLE_ROUNDS else reading_now())
        self.is_idle = is_idle = len(readings) > 1 and not self.rounds.allocations(1)
        self.operators = operators
        self.first = self.first or readings[-1]
        self.counters.note_round(frame)
        if not is_idle and len(readings) > 1:
            progress.show(
                f"the loop at {progress.place(self.site)} is in round", self.round, None, frame
            )
            if self.round >= self.not_before:
                self._consider(frame)
        self.site.rounds_run += 1
        self.round += 1
        self.rounds_run += 1

    def _work(self) -> int:
        return self.rounds.readings[-1].allocations - (self.first.allocations if self.first else 0)

    def has_worked(self) -> bool:
        return self.first_operators != progress.state.operators

    def _is_patient(self) -> bool:
        return self._work() < PATIENCE or self.rounds_run < PATIENT_ROUNDS

    def _consider(self, frame: FrameType) -> None:
        rounds = self.rounds
        least = 0
        if self.by_chance and not self.site.rounds_skipped:
            unseen = ROUNDS_BY_CHANCE - self.site.rounds_run
            least = min(len(rounds.readings) - 1 + max(unseen, 0), ROUNDS_BY_CHANCE)
        period = rounds.period(least)
        left = self._rounds_left(frame, period or 1)
        work_left = (
            None if left is None else left * rounds.allocations(period or 1) // (period or 1)
        )
        is_over = rounds.readings[-1].fullest > _card_bytes()
        is_long = work_left is None or work_left > WORTH_SKIPPING
        if is_over and (is_long or self.draws) and rounds.each_adds(0, ROUNDS_OF_GROWTH):
            self._stop(frame, left)
        if self._ends_asked_steps(left):
            progress.stop(frame, "steps")
        if not SHORTENS or not is_long or (left is None and self._work() < WORTH_SKIPPING):
            return
        if not period and len(rounds.readings) > LOOKAHEAD and not rounds.each_adds(NEGLIGIBLE, 3):
            for source in self._draws_in(1):
                if not source.repeats and not source.survey.are_alike:
                    source.read_ahead(FIRST_BATCHES)
        if period and not any(each.waiting for each in self.draws):
            if self._skip(frame, period, left):
                return
            self.not_before = max(self.not_before, self.round + self.rounds_run // 8)
        # One that is well on its way is seen through.
        if not self._is_patient() and (work_left is None or work_left > 3 * self._work()):
            self._stop(frame, left)

    def _ends_asked_steps(self, left: int | None) -> bool:
        """With no optimizer, the steps are the rounds of a loop that has no end."""
        steps = progress.state.last_step
        is_counted = self.is_outermost and left is None and not progress.state.has_optimizer
        return bool(steps and is_counted and self.round >= steps)

    def _stop(self, frame: FrameType, left: int | None) -> None:
        """It must come to its end, or to the first test that could end it or its growth."""
        rate = self.rounds.rate() if len(self.rounds.readings) > 2 else 0
        change = conditions.Forecast(self.histories, 1).first_change(
            self.round, self.round + (left or HORIZON)
        )
        sure = change[0] - self.round if change else left or 0
        if rate:
            least = self.rounds.readings[-1].fullest + int(rate * sure)
            progress.note_growth(self.site, int(rate), least, self.round + sure)
        progress.stop(frame, "endless" if left is None and not change else "long", self.site)

    def _note_level(self, period: int) -> None:
        """Once more is alive than before, what was seen to fit may no longer do so."""
        now = self.rounds.readings[-1]
        has_risen = now.live_bytes > (1 + NEGLIGIBLE) * self.level_at_reset
        if self.level:
            before, rounds_run, rate = self.level
            has_risen |= rise(before, now) > rate * (self.rounds_run - rounds_run + period)
        if has_risen and self.level:
            conditions.outcomes.clear()
        if has_risen:
            self.level_at_reset = now.live_bytes
        self.level = now, self.rounds_run, max(self.rounds.growth(period), 0) / period

    def _check_expected(self) -> None:
        if self.expected:
            course, round = self.expected
            course.history.misses += course.history.seen[-1][0] < round - 1
            self.expected = None

    def _rounds_to_skip(self, period: int, left: int | None) -> int | None:
        """None for a loop in which nothing will ever change."""
        self._check_expected()
        self._note_level(period)
        forecast = conditions.Forecast(self.histories, period)
        self.unforeseeable |= forecast.branches_by_clock
        change = forecast.first_change(
            self.round - 1, self.round + (HORIZON if left is None else left)
        )
        count = left
        if change:
            count = change[0] - self.round
            self.expected = change[1], change[0]
            self.not_before = change[0] + 1
            self.unforeseeable.add(change[1].key[0].branch)
        elif left is None and self.site.depth and not self.fed_by:
            count = MOST_ITEMS
        asked = progress.state.last_step
        updates = self.rounds.readings[-1].updates - self.rounds.readings[-1 - period].updates
        if asked and (updates or (self.is_outermost and left is None)):
            most = progress.steps_left() * period // updates if updates else asked - self.round
            count = most if count is None else min(count, most)
        elif count is None and self.fed_by:
            count = MOST_ITEMS
        # It lands a period early, since a counter may stand still for so long.
        return None if count is None else (count // period - 1) * period

    def _picks_from_a_list(self, frame: FrameType) -> bool:
        """Then its rounds' sizes are in data that we do not see."""
        for code in self.site.indexed:
            try:
                indexed = eval(code, frame.f_globals, frame.f_locals)
            except Exception:
                continue
            if not hasattr(indexed, "dtype") and not self.fed_by:
                return True
        return False

    def _skip(self, frame: FrameType, period: int, left: int | None) -> bool:
        """False if it cannot be shortened."""
        growth, now = self.rounds.growth(period), self.rounds.readings[-1]
        keeper = self.counters.keeper(frame, period) if growth > 0 else None
        to_end = growth * (HORIZON if left is None else left) // period
        is_scalars = growth <= 512 * period
        if growth > 0 and not (is_scalars and to_end < NEGLIGIBLE * now.live_bytes):
            is_known = keeper is not None and now.fullest + to_end < _card_bytes()
            if self._is_patient() or not is_known:
                return False
        if _is_in_a_model(frame) or self._picks_from_a_list(frame):
            return False
        count = self._rounds_to_skip(period, left)
        if count is None:
            if not self.site.has_exit:
                self._stop(frame, left)
            return False
        if count <= 0:
            return True
        draws = self._draws_in(period)
        for source, number in draws.items():
            was_repeating = source.repeats
            source.read_ahead(count // period * number + LOOKAHEAD)
            if source.waiting or (not was_repeating and not source.survey.are_alike):
                self.expected, self.not_before = None, self.round + 3 * period
                self.rounds.readings.clear()
                return True
        skipped = self._take_items(frame, count) if self.site.depth else count
        if skipped:
            self._account_for(frame, period, skipped, draws, keeper)
        if skipped < count:
            self.expected, self.not_before = None, 0
        elif left is None and not self.expected and not progress.state.last_step:
            self._stop(frame, left)
        return skipped > 0

    def _account_for(
        self, frame: FrameType, period: int, skipped: int, draws: dict[Pass, int], keeper: Any
    ) -> None:
        periods, readings = skipped // period, self.rounds.readings
        self.counters.advance(frame, period, periods)
        for source, number in draws.items():
            if source not in self.fed_by:
                source.skip(periods * number)
        progress.skip_updates(periods * (readings[-1].updates - readings[-1 - period].updates))
        if keeper is not None:
            size = self.rounds.growth(period) * periods
            earlier = getattr(keeper, "_simgpu_growth", None)
            keeper._simgpu_growth = earlier, keeper.new_empty(size, dtype=torch.uint8)
        conditions.doubtful.update(each for each in self.unforeseeable if each)
        self.round += skipped
        self.site.rounds_skipped += skipped
        progress.note_shortened(self.site)
        readings.clear()
        readings.append(reading_now())
        if self.level:
            self.level = readings[-1], *self.level[1:]

    def _take_items(self, frame: FrameType, count: int) -> int:
        """Up to the last, or one that may need more. The loop is given that one. Gives how many."""
        iterator = iterators.iterator_of(frame, self.site.depth)
        if iterator is None:
            return 0
        self.is_over_a_list |= iterators.is_over_a_list(iterator)
        taken: list[Any] = []
        error = None
        number = 0
        sleep, skipper = time.sleep, threading.get_ident()
        time.sleep = lambda seconds: None if threading.get_ident() == skipper else sleep(seconds)
        Pass.is_skipping = Pass.is_far = True
        try:
            for item in itertools.islice(iterator, count + 1):
                taken, number = [item], number + 1
                Pass.is_far &= number + LOOKAHEAD < count
                if not self.fed_by and self._may_need_more(item):
                    break
        except Exception as raised:
            error = raised
        finally:
            time.sleep, Pass.is_skipping, Pass.is_far = sleep, False, False
        iterators.replace_iterator(
            frame, self.site.depth, iterators.Resumed(taken, error, iterator)
        )
        return max(number - 1, 0)

    def _may_need_more(self, item: Any) -> bool:
        """A number that a list gives, and not a range, may well be a size."""
        if type(item) is int and not self.is_over_a_list:
            return False
        sizes, largest = sizes_of(item), self.largest_item
        if self.is_over_a_list:
            last = item[-1] if type(item) is tuple and item else item
            sizes["value",] = last if type(last) is int else 0
        larger = {key: size for key, size in sizes.items() if size > largest.get(key, -1)}
        largest.update(larger)
        return bool(larger) or any(key[-1] is None for key in sizes)


def _is_in_a_model(frame: FrameType | None) -> bool:
    """Its layers may look alike, and not be."""
    while frame and frame.f_code.co_name != "_call_impl":
        frame = frame.f_back
    return frame is not None
