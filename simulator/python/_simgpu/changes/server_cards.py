"""A server's weights and cache on the fewest cards that do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import NEEDS_CARDS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    now = server.tensor_parallel_size
    for cards in 2, 4, 8:
        if cards > now and server.heads % cards == 0 and not server.starts:
            cost, words = f"It needs {cards} cards.", server_words("tensor_parallel_size", cards)
            offer = Offer("shard", NEEDS_CARDS, str(cards), 1 - now / cards, cost=cost)
            yield offer._replace(acts_on=server.weights + server.request, words=words)


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "tensor_parallel_size", change.numbers[0])
