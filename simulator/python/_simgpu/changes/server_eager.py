"""A server with no CUDA graphs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    if not server.is_eager and server.graphs:
        cost, words = "Each token then takes longer.", server_words("enforce_eager", True)
        yield Offer("eager", KEEPS_RESULTS, cost=cost, acts_on=server.graphs, words=words)


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "enforce_eager", True)
