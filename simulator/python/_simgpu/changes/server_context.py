"""The longest context that a server's cache has room for, which vLLM finds when it is given -1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    if not server.starts and server.request:
        cost, words = "Longer requests are refused.", server_words("max_model_len", -1)
        yield Offer(
            "context-length", ALTERS_RESULTS, cost=cost, acts_on=server.request, words=words
        )


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "max_model_len", -1)
