"""RMM: the use of its pool, where the program has switched its statistics on. Switching them on
ourselves would change the resource that the program gets back."""

from __future__ import annotations

from typing import Any

from _vramtrace import pools


def attach(rmm: Any) -> None:
    def bytes_in_use(device: int) -> int | None:
        resource = rmm.mr.get_per_device_resource(device)
        if not isinstance(resource, rmm.mr.StatisticsResourceAdaptor):
            return None
        # With no pool below, every block is a driver's block, and is recorded as such.
        if not type(resource.get_upstream()).__name__.startswith(("Pool", "Arena")):
            return None
        counts = resource.allocation_counts
        return int(counts["current_bytes"] if isinstance(counts, dict) else counts.current_bytes)

    pools.add_gauge("rmm", bytes_in_use)


ON_IMPORT = {"rmm": attach}
