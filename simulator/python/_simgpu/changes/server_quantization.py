"""A server's weights in 8 bits, rounded as they are loaded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer, server_words, set_in_server


def offers(job: Job) -> Iterator[Offer]:
    server = job.server
    if not server.starts and not server.is_quantized:
        cost = "It rounds the weights, which costs some accuracy."
        offer = Offer("quantization", ALTERS_RESULTS, share=0.5, cost=cost)
        yield offer._replace(acts_on=server.weights, words=server_words("quantization", "fp8"))


def on_engine_arguments(change: Change, arguments: Any) -> None:
    set_in_server(change, arguments, "quantization", "fp8")
