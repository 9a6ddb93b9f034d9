"""A smaller batch for Trainer's evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, smaller_batches


def offers(job: Job) -> Iterator[Offer]:
    size = job.arguments.per_device_eval_batch_size if job.arguments else 1
    for smaller in smaller_batches(size):
        yield Offer("batch", KEEPS_RESULTS, str(smaller), 1 - smaller / size, "evaluation")


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    (arguments.per_device_eval_batch_size,) = change.numbers
    change.says(f"set per_device_eval_batch_size={arguments.per_device_eval_batch_size}")
