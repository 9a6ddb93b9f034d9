"""Weights that are not trained, in 8 bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.loads_model:
        cost = "It needs bitsandbytes, and rounds the weights, which costs a little accuracy."
        yield Offer("8-bit", ALTERS_RESULTS, share=0.75, package="bitsandbytes", cost=cost)


def on_load(change: Change, settings: dict[str, Any]) -> None:
    from transformers import BitsAndBytesConfig

    if "quantization_config" not in settings:
        settings["quantization_config"] = BitsAndBytesConfig(load_in_8bit=True)
        config = "quantization_config=BitsAndBytesConfig(load_in_8bit=True)"
        change.says(f"load the weights in 8 bits: from_pretrained(..., {config})")
