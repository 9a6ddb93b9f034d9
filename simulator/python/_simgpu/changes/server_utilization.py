"""More of the card for a server that cannot start; less for one that then runs out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    now = round(100 * server.utilization)
    percent = now - 5 if server.starts else 95
    if server.starts or percent > now:
        size = abs(percent - now) * server.card // 100
        words = server_words("gpu_memory_utilization", percent / 100)
        yield Offer("utilization", KEEPS_RESULTS, str(percent), acts_on=size, words=words)


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "gpu_memory_utilization", change.numbers[0] / 100)
