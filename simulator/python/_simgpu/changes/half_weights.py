"""A model of Transformers, loaded in 16 bits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import ALTERS_NUMBERS, ALTERS_RESULTS, Change, Job, Offer, half_type


def offers(job: Job) -> Iterator[Offer]:
    if job.loads_model and job.optimizers:
        cost = "Small updates are lost in 16-bit weights, which can hurt the training."
        yield Offer("16-bit-weights", ALTERS_RESULTS, share=0.6, cost=cost)
    elif job.loads_model:
        yield Offer("16-bit", ALTERS_RESULTS, share=0.5, cost=ALTERS_NUMBERS)


def on_load(change: Change, settings: dict[str, Any]) -> None:
    import torch
    import transformers

    name = "dtype" if int(transformers.__version__.split(".")[0]) >= 5 else "torch_dtype"
    for each in "dtype", "torch_dtype":
        settings.pop(each, None)
    settings[name] = getattr(torch, half_type())
    change.says(f"load the model with {name}=torch.{half_type()}")
