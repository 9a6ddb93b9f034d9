"""What each round of a loop does to memory, and whether the rounds repeat."""

from __future__ import annotations

import collections
from typing import NamedTuple

import torch

from _simgpu import progress

# The longest accumulation of gradients that is recognized.
LONGEST_PERIOD = 256
PERIODS_ALIKE = 3
ROUNDS_KEPT = PERIODS_ALIKE * LONGEST_PERIOD + 1
# What a round asks for may differ by this share, as when a few results are gathered.
SAME_BYTES = 0.001
SMALLEST_BLOCK = 512


class Reading(NamedTuple):
    """Totals of all cards, since the job began."""

    allocations: int
    bytes: int
    updates: int
    backward_passes: int
    live_blocks: int
    live_bytes: int
    fullest: int  # what is allocated on one card


def reading_now() -> Reading:
    cards = [torch._C._cuda_memoryStats(each) for each in range(torch._C._cuda_getDeviceCount())]
    blocks = [each["allocation"]["all"] for each in cards]
    sizes = [each["requested_bytes"]["all"] for each in cards]
    return Reading(
        sum(each["allocated"] for each in blocks),
        sum(each["allocated"] for each in sizes),
        progress.state.updates,
        progress.state.backward_passes,
        sum(each["current"] for each in blocks),
        sum(each["current"] for each in sizes),
        max(each["allocated_bytes"]["all"]["current"] for each in cards),
    )


def rise(before: Reading, after: Reading) -> int:
    blocks = after.live_blocks - before.live_blocks
    size = after.live_bytes - before.live_bytes
    return max(size, blocks * SMALLEST_BLOCK) if blocks > 0 and size > 0 else size


class Rounds:
    """The readings at the start of each round since the last skip."""

    def __init__(self) -> None:
        self.readings: collections.deque[Reading] = collections.deque(maxlen=ROUNDS_KEPT)

    def _are_alike(self, back: int, period: int) -> bool:
        a, b, c, d = (
            self.readings[-each] for each in (back, back + 1, back + period, back + period + 1)
        )
        return (
            a.allocations - b.allocations == c.allocations - d.allocations
            and a.updates - b.updates == c.updates - d.updates
            and abs(a.bytes - b.bytes - c.bytes + d.bytes) <= SAME_BYTES * (a.bytes - b.bytes)
            and a.live_blocks - b.live_blocks == c.live_blocks - d.live_blocks
        )

    def _repeat(self, period: int, least_rounds: int) -> bool:
        count = max(PERIODS_ALIKE * period, least_rounds)
        if len(self.readings) <= count or not all(
            self._are_alike(back, period) for back in range(1, count - period + 1)
        ):
            return False
        first, last = self.readings[-1 - period], self.readings[-1]
        # Gradients that are piling up will be followed by an update.
        awaits_update = progress.state.has_optimizer and last.updates == first.updates
        return last.allocations > first.allocations and not (
            awaits_update and last.backward_passes > first.backward_passes
        )

    def period(self, least_rounds: int) -> int | None:
        """The shortest in which nothing grows, or else the shortest."""
        growing = None
        for period in range(1, min(len(self.readings) // PERIODS_ALIKE, LONGEST_PERIOD) + 1):
            if (not growing or self.growth(period) <= 0) and self._repeat(period, least_rounds):
                if self.growth(period) <= 0:
                    return period
                growing = period
        return growing

    def growth(self, rounds: int) -> int:
        return rise(self.readings[-1 - rounds], self.readings[-1])

    def allocations(self, rounds: int) -> int:
        return self.readings[-1].allocations - self.readings[-1 - rounds].allocations

    def each_adds(self, share: float, rounds: int) -> bool:
        """Whether each of the last so many kept more than that share of what it asked for."""
        last = list(self.readings)[-1 - rounds :]
        pairs = zip(last, last[1:])
        return len(last) > rounds and all(
            rise(a, b) > share * (b.bytes - a.bytes) for a, b in pairs
        )

    def rate(self) -> float:
        """Bytes a round, between the lows of the last two thirds, so that a sawtooth has none.

        The first third may hold a warm-up, such as an optimizer's state.
        """
        third = len(self.readings) // 3
        lows = [
            min(
                enumerate(self.readings),
                key=lambda each: (each[0] // third != i, each[1].live_bytes),
            )
            for i in (1, 2)
        ]
        return max(rise(lows[0][1], lows[1][1]), 0) / max(lows[1][0] - lows[0][0], third)
