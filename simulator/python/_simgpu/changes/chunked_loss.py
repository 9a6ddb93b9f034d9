"""Liger Kernel's loss, which never has all the logits at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.arguments and not getattr(job.arguments, "use_liger_kernel", True):
        cost = "It needs liger-kernel."
        yield Offer(
            "chunked-loss", KEEPS_RESULTS, phase="training", package="liger-kernel", cost=cost
        )


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.use_liger_kernel = True
    change.says("set use_liger_kernel=True")
