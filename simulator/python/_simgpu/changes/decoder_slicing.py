"""A pipeline's autoencoder decodes one image at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.has_pipeline:
        yield Offer("decoder-slicing", KEEPS_RESULTS)


def on_pipeline(change: Change, pipeline: Any) -> None:
    if hasattr(getattr(pipeline, "vae", None), "enable_slicing"):
        pipeline.vae.enable_slicing()
        change.says("call vae.enable_slicing() on the pipeline")
