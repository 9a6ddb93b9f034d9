"""Weights that are not trained, in 4 bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_RESULTS, Change, Job, Offer, half_type


def offers(job: Job) -> Iterator[Offer]:
    if job.loads_model:
        cost = "It needs bitsandbytes, and rounds the weights, which costs some accuracy."
        yield Offer("4-bit", ALTERS_RESULTS, share=0.9, package="bitsandbytes", cost=cost)


def on_load(change: Change, settings: dict[str, Any]) -> None:
    import torch
    from transformers import BitsAndBytesConfig

    settings["quantization_config"] = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=getattr(torch, half_type()),
    )
    change.says(
        "load the weights in 4 bits: from_pretrained(..., quantization_config=BitsAndBytesConfig("
        'load_in_4bit=True, bnb_4bit_quant_type="nf4", '
        f"bnb_4bit_compute_dtype=torch.{half_type()}))"
    )
