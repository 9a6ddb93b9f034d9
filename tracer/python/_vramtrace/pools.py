"""Pools that tell only how much of them is in use. They are sampled on the main thread, at each
tick and around each compile."""

from __future__ import annotations

import functools
from collections.abc import Callable

from _vramtrace import guest, native

# Given a device that the job uses, the bytes in use; or None if the pool is not there.
_gauges: dict[str, tuple[int, Callable[[int], int | None]]] = {}


def add_gauge(framework: str, gauge: Callable[[int], int | None]) -> None:
    """The gauge must take no lock that Python code holds, and must not start a device."""
    _gauges[framework] = native.name_pool(framework, True), gauge
    native.ask_for_ticks(True)


def has_gauges() -> bool:
    return bool(_gauges)


def _sample_device(device: int) -> None:
    for framework, (pool, gauge) in list(_gauges.items()):
        in_use = guest.attempt(
            f"the memory in use in {framework}'s pool", functools.partial(gauge, device)
        )
        if in_use is not None:
            native.sample_pool(pool, device, in_use)


def sample() -> None:
    devices = native.devices_in_use() if _gauges else 0
    for device in range(devices.bit_length()):
        if devices >> device & 1:
            _sample_device(device)
