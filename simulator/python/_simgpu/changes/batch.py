"""A smaller batch; under a trainer, with its gradients added up to the same batch as before."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, smaller_batches


def offers(job: Job) -> Iterator[Offer]:
    if job.arguments:
        size = job.arguments.per_device_train_batch_size
        parts, phase, cost = job.arguments.gradient_accumulation_steps, "training", None
    else:
        size = max(job.batch_sizes, default=1)
        parts, phase = (job.lightning or {}).get("accumulate_grad_batches", 1), None
        has_no_accumulation = job.optimizers and job.lightning is None
        cost = "Each update then has fewer samples, which alters the training."
        cost = cost if has_no_accumulation else None
    for smaller in smaller_batches(size):
        degree = f"{smaller}:{parts * size // smaller}"
        yield Offer("batch", KEEPS_RESULTS, degree, 1 - smaller / size, phase, cost=cost)


def on_trainer_arguments(change: Change, arguments: Any) -> None:
    size, parts = change.numbers
    arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps = size, parts
    change.says(f"set per_device_train_batch_size={size} and gradient_accumulation_steps={parts}")


def on_loader(change: Change, settings: dict[str, Any], line: str) -> None:
    if settings["batch_size"] > change.numbers[0]:
        settings["batch_size"] = change.numbers[0]
        change.says(f"give the DataLoader at {line} batch_size={change.numbers[0]}")


def on_lightning_fit(change: Change, trainer: Any, module: Any) -> None:
    if module.automatic_optimization:
        trainer.accumulate_grad_batches = change.numbers[1]
        change.says(f"set accumulate_grad_batches={change.numbers[1]}")
