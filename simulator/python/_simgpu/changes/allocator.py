"""Segments that grow, so that little of PyTorch's cache is lost between blocks."""

from __future__ import annotations

import os
from collections.abc import Iterator

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer

SETTING = "expandable_segments:True"


def _variable() -> str:
    return "PYTORCH_ALLOC_CONF" if "PYTORCH_ALLOC_CONF" in os.environ else "PYTORCH_CUDA_ALLOC_CONF"


def offers(job: Job) -> Iterator[Offer]:
    if SETTING not in os.environ.get(_variable(), ""):
        yield Offer("allocator", KEEPS_RESULTS)


def on_start(change: Change) -> None:
    others = os.environ.get(_variable(), "").split(",")
    value = ",".join([*(each for each in others if each and "expandable" not in each), SETTING])
    os.environ[_variable()] = value
    change.says(f"set {_variable()}={value}")
