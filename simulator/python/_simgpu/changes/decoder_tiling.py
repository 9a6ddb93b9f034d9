"""A pipeline's autoencoder decodes an image in tiles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.has_pipeline:
        yield Offer("decoder-tiling", KEEPS_RESULTS, cost="Tiles can leave faint seams.")


def on_pipeline(change: Change, pipeline: Any) -> None:
    if hasattr(getattr(pipeline, "vae", None), "enable_tiling"):
        pipeline.vae.enable_tiling()
        change.says("call vae.enable_tiling() on the pipeline")
