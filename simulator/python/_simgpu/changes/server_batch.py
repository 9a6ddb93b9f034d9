"""Fewer tokens in one of a server's batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    if server.batched_tokens > 2048 and server.activations:
        cost = "Long prompts are then read more slowly."
        words = server_words("max_num_batched_tokens", 2048)
        size = server.activations
        yield Offer("batched-tokens", KEEPS_RESULTS, "2048", cost=cost, acts_on=size, words=words)


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "max_num_batched_tokens", change.numbers[0])
