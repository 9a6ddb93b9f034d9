"""Trainer moves an evaluation's predictions to the host as they come."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer


def offers(job: Job) -> Iterator[Offer]:
    if job.arguments and not job.arguments.eval_accumulation_steps:
        cost = "The predictions are then kept in the host's memory."
        yield Offer("release", KEEPS_RESULTS, phase="evaluation", cost=cost)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    arguments.eval_accumulation_steps = 1
    change.says("set eval_accumulation_steps=1")
