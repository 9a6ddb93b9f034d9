"""A server's cache in 8 bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import (
    ALTERS_NUMBERS,
    ALTERS_RESULTS,
    Change,
    Job,
    Offer,
    server_words,
    set_in_server,
)


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    if not server.starts and server.request and not server.has_small_cache_type:
        offer = Offer("cache-type", ALTERS_RESULTS, share=0.5, cost=ALTERS_NUMBERS)
        yield offer._replace(acts_on=server.request, words=server_words("kv_cache_dtype", "fp8"))


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "kv_cache_dtype", "fp8")
