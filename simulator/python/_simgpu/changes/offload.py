"""Each of a pipeline's models waits on the host until it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.has_pipeline:
        cost = "Each model is copied to the card whenever the pipeline is called."
        yield Offer("offload", ALTERS_RESULTS, package="accelerate", cost=cost)


def in_place_of_move(change: Change, pipeline: Any) -> Any:
    pipeline.enable_model_cpu_offload()
    change.says('call enable_model_cpu_offload() on the pipeline, in place of to("cuda")')
    return pipeline
