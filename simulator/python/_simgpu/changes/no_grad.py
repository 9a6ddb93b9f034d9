"""No graph for a model that is only being evaluated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from _simgpu.changes.job import KEEPS_RESULTS, Change, Job, Offer, users_line

_contexts: list[Any] = []


def offers(job: Job) -> Iterator[Offer]:
    yield Offer("no-grad", KEEPS_RESULTS)


def before_model(change: Change, model: Any) -> None:
    import torch

    is_evaluating = not model.training or not change.job.optimizers
    if (
        is_evaluating
        and torch.is_grad_enabled()
        and any(p.requires_grad for p in model.parameters())
    ):
        change.says(f"put the call of the model at {users_line()} under `with torch.no_grad():`")
        _contexts.append(torch.no_grad())
        _contexts[-1].__enter__()


def after_model(change: Change, model: Any) -> None:
    if _contexts:
        _contexts.pop().__exit__(None, None, None)
